package faults

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// Nodes is how many nodes a run has.
	Nodes = 3

	// A round has an episode for each of Redis's three faults, and one in which Redis stays up.
	episodesPerRound = 4
	// faultsAtOnce doesn't count cut connections.
	faultsAtOnce = 3
)

// Injection is a fault that is planned.
type Injection struct {
	Kind Kind
	// Victim is the node, the broker, or the master of a Redis Cluster, if the kind has one.
	Victim int
	// After counts from the start of the episode. Length is how long it is left
	// unrepaired, or for a failover how long the replica is cut off before it.
	After, Length time.Duration
}

// Episode is planned faults that overlap, each on a different server. The next episode starts when all
// are repaired and delivery has caught up, so a slow machine stretches a round without changing it.
type Episode []Injection

// Rounds returns endless rounds of episodes. Each round has every kind of fault.
func Rounds(seed uint64) iter.Seq[[]Episode] {
	return func(yield func([]Episode) bool) {
		random := random{rand.New(rand.NewPCG(seed, 0))}
		for {
			if !yield(random.round()) {
				return
			}
		}
	}
}

type random struct{ *rand.Rand }

// between returns whole milliseconds.
func (d random) between(leastMs, mostMs int) time.Duration {
	return time.Duration(leastMs+d.IntN(mostMs-leastMs+1)) * time.Millisecond
}

func (d random) percent(chance int) bool { return d.IntN(100) < chance }

func (d random) round() (episodes []Episode) {
	for _, kinds := range d.distribute() {
		episodes = append(episodes, d.episode(kinds))
	}
	// Cuts begin in the calm before an episode, while there are replies to cut, and go on into it.
	for _, kind := range []Kind{CutRedis, CutAPI} {
		sure := d.IntN(len(episodes))
		for i := range episodes {
			if i == sure || d.percent(40) {
				episodes[i] = append(episodes[i], Injection{Kind: kind, Length: d.between(2000, 5000)})
			}
		}
	}
	return episodes
}

// distribute divides the kinds among the episodes at random, and tries again until no episode is empty.
func (d random) distribute() [][]Kind {
	hands := make([][]Kind, episodesPerRound)
	for _, kind := range slices.DeleteFunc(Kinds(), Kind.cuts) {
		i := d.IntN(len(hands))
		for len(hands[i]) == faultsAtOnce || slices.ContainsFunc(hands[i], kind.sharesServer) {
			i = d.IntN(len(hands))
		}
		hands[i] = append(hands[i], kind)
	}
	if slices.ContainsFunc(hands, func(kinds []Kind) bool { return len(kinds) == 0 }) {
		return d.distribute()
	}
	return hands
}

func (k Kind) sharesServer(other Kind) bool {
	return k.StopsRedis() && other.StopsRedis() || k.stopsWebhook() && other.stopsWebhook()
}

// episode starts each injection while the one before it lasts.
func (d random) episode(kinds []Kind) (episode Episode) {
	d.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	victims, after := d.Perm(Nodes), d.between(500, 1500)
	for i, kind := range kinds {
		injection := Injection{Kind: kind, Victim: victims[i], After: after, Length: d.length(kind)}
		episode = append(episode, injection)
		after += d.between(0, min(int(injection.Length.Milliseconds()/2), 3000))
	}
	return episode
}

// length falls on either side of the time-out that matters: a lease of 6 s, the
// 2 s that a write waits for a replica, or the 15 s that a webhook has to answer.
func (d random) length(kind Kind) time.Duration {
	long := d.percent(50)
	switch {
	case kind == FreezeNode:
		return d.between(7000, 9000)
	case long && (kind == KillNode || kind == RestartRedis):
		return d.between(6000, 7000)
	case long && kind == FailOverRedis:
		return d.between(2500, 3500)
	case long && kind.stopsWebhook():
		return d.between(16_000, 18_000)
	case kind.stopsWebhook():
		return d.between(2000, 4000)
	}
	return d.between(300, 1000)
}
