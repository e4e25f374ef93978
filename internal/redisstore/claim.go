package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxClaimMessages is the most messages that one claim can take.
const MaxClaimMessages = maxScriptItems

// ClaimRequest says what to claim.
type ClaimRequest struct {
	Topic string
	// MaxMessages is from 1 to [MaxClaimMessages].
	MaxMessages int
	// MaxBytes bounds the messages' sizes, each rounded up to a power of two.
	// The first message always fits, unless StrictBytes is set.
	MaxBytes    int
	StrictBytes bool
	// Mix, if set, also bounds each kind of message.
	Mix *Mix
}

// Mix is a number of messages of each kind.
type Mix struct {
	// Untried messages have had no attempt, and Retries have.
	Untried, Retries int
}

// Next says when a topic next has something to claim in a shard. A zero time means never.
type Next struct {
	// Untried is when the first message that has had no attempt can be claimed.
	Untried time.Time
	// Retry is when the first that has had one can.
	Retry time.Time
	// UnfitBytes is the size of a message that a claim left behind for lack of room, or else zero.
	UnfitBytes int
}

func (n Next) notBefore(limit time.Time) Next {
	for _, at := range []*time.Time{&n.Untried, &n.Retry} {
		if !at.IsZero() && at.Before(limit) {
			*at = limit
		}
	}
	return n
}

// Claim takes a batch of due messages, which can't be cancelled until they are
// settled. An order key's messages come in order, and in one open batch at a time.
// Those that have expired or are damaged become dead letters instead, and a
// topic's pause or rate limit holds the rest back. So the batch can be empty
// while more is due: ask again at the [Next] time.
func (l *Lease) Claim(ctx context.Context, request ClaimRequest) (*Batch, Next, error) {
	if request.MaxMessages < 1 || request.MaxMessages > MaxClaimMessages {
		return nil, Next{}, fmt.Errorf("can't claim %d messages; ask for 1 to %d", request.MaxMessages, MaxClaimMessages)
	}
	if l.unseen != "" {
		if _, err := l.Recover(ctx); err != nil {
			return nil, Next{}, err
		}
	}
	a, err := l.claim(ctx, request)
	var wait time.Duration
	if err == nil && a.code == codeLimited {
		// A permit that holds now is used now. By its poller's next round, it might have lapsed.
		if wait = l.awaitPermit(ctx, request.Topic, a.numbers[2], a.numbers[3]); wait <= 0 {
			a, err = l.claim(ctx, request)
		}
	}
	if err != nil {
		return nil, Next{}, err
	}

	token := l.token()
	batch, next := &Batch{}, Next{Untried: timeOf(a.numbers[0]), Retry: timeOf(a.numbers[1])}
	if a.code == codeLimited {
		next = next.notBefore(l.store.Now().Add(wait))
	} else if claim := a.texts[0]; claim != "" {
		if batch, err = l.load(ctx, token, claim, a.numbers[2], a.texts[1:]); err != nil {
			return nil, Next{}, err
		}
		if unfit := batch.sift(a.now.UnixMilli()); len(unfit) > 0 {
			if next, err = batch.settle(ctx, unfit); err != nil {
				return nil, Next{}, err
			}
		}
		l.setOpen(token, len(batch.Messages) > 0)
		l.spend(request.Topic, len(batch.Messages))
	}
	if a.code == codeDone {
		next.UnfitBytes = int(a.numbers[3])
	}
	l.unseen = ""
	return batch, next, nil
}

// claim runs the script, under a new token.
func (l *Lease) claim(ctx context.Context, request ClaimRequest) (answer, error) {
	l.lastClaim++
	l.unseen = l.token()
	permit := l.permits[request.Topic]
	mix := cmp.Or(request.Mix, &Mix{Untried: request.MaxMessages, Retries: request.MaxMessages})
	a, err := l.store.runOne(ctx, &op{
		script: l.store.scripts.claim, shard: l.shard, topic: request.Topic,
		args: []any{
			l.owner, l.lastClaim, request.MaxMessages, request.MaxBytes, !request.StrictBytes,
			mix.Untried, mix.Retries, permit.usable(), permit.version,
		},
	})
	if err == nil && a.code == codeFenced {
		err = ErrLeaseLost
	}
	return a, err
}

// token names the latest claim.
func (l *Lease) token() string {
	return l.owner + ":" + strconv.FormatInt(l.lastClaim, 10)
}

// Recover hands back the messages of every claim that nobody will settle, and
// they go out again first. Those that an earlier owner may have sent are marked
// MaybeSent, and it returns their number.
func (l *Lease) Recover(ctx context.Context) (int, error) {
	claims, err := l.store.client.HGetAll(ctx, l.shard.claims()).Result()
	if err != nil {
		return 0, classify(err)
	}
	total := 0
	for token, claim := range claims {
		if owner, _, _ := strings.Cut(token, ":"); l.isOpen(token) || slices.Contains(l.finishers, owner) {
			continue
		}
		const unknownCount = -1 // It makes the script check every record.
		batch, err := l.load(ctx, token, claim, unknownCount, nil)
		if err != nil {
			return total, err
		}
		for i := range batch.slots {
			batch.slots[i].maybeSent = batch.slots[i].maybeSent || token != l.unseen
		}
		// Nothing counts as expired here: it must first be marked as maybe sent.
		moves := batch.sift(0)
		nowMs := l.store.Now().UnixMilli()
		for i := range batch.Messages {
			handBack := Settlement{Index: i, Action: Release}
			if token != l.unseen {
				handBack = Settlement{Index: i, Action: Retry, Error: "the node that was sending it stopped"}
			}
			moves = append(moves, batch.move(handBack, nowMs))
		}
		// Our own batch may have ended since the claims were read.
		if _, err := batch.settle(ctx, moves); err != nil && !errors.Is(err, errClaimChanged) {
			return total, err
		}
		if token != l.unseen {
			total += len(batch.Messages)
		}
	}
	l.unseen = ""
	return total, nil
}

// load decodes a claim's records, and reads them first unless the script has sent them.
func (l *Lease) load(ctx context.Context, token, claim string, overtaken int64, stored []string) (_ *Batch, err error) {
	topic, members := parseClaim(claim)
	if len(members) == 0 {
		return nil, l.dropDamagedClaim(ctx, token)
	}
	b := &Batch{lease: l, token: token, topic: topic, overtaken: overtaken, slots: make([]slot, len(members))}
	if len(stored) != len(members) {
		if stored, err = l.readRecords(ctx, members); err != nil {
			return nil, err
		}
	}
	var apart []*record
	for i, m := range members {
		sl := &b.slots[i]
		sl.member = m
		err := sl.decode(m.ref(), stored[i])
		if errors.Is(err, ErrNewerFormat) {
			return nil, err
		}
		if err != nil {
			sl.record = *standIn(topic, m, l.store.Now().UnixMilli())
		} else if sl.is(m) && sl.bodyApart {
			apart = append(apart, &sl.record)
		}
	}
	return b, l.store.loadBodies(ctx, apart)
}

// readRecords returns "" for one that is missing. A plain command saves copying each through Lua.
func (l *Lease) readRecords(ctx context.Context, members []member) ([]string, error) {
	texts := make([]string, len(members))
	for i, m := range members {
		texts[i] = string(m.ref())
	}
	values, err := l.store.client.HMGet(ctx, l.shard.records(), texts...).Result()
	for i, value := range values {
		texts[i], _ = value.(string)
	}
	return texts, classify(err)
}
