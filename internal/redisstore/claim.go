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

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
)

// MaxClaimMessages is the most messages that one claim can take.
const MaxClaimMessages = min(script.MaxItems, record.MaxClaimMembers)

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
	// UnfitBytes is the size of a message that a claim left behind because of MaxBytes, or else zero.
	UnfitBytes int
}

// scanNext decodes the two times with which claim.lua and settle.lua begin their answers.
func scanNext(a script.Answer) (next Next, rest script.Answer) {
	var untriedMs, retryMs int64
	rest = a.Scan(&untriedMs, &retryMs)
	return Next{Untried: record.TimeOf(untriedMs), Retry: record.TimeOf(retryMs)}, rest
}

func (n Next) notBefore(limit time.Time) Next {
	for _, at := range []*time.Time{&n.Untried, &n.Retry} {
		if !at.IsZero() && at.Before(limit) {
			*at = limit
		}
	}
	return n
}

type claimReply struct {
	next Next
	now  time.Time
	// claim is empty if nothing was claimed, and records is empty unless the claim is small.
	claim           string
	records         []string
	supersededCount int64
	// limited is set if the topic has a rate limit, for which the claim needs permits: see permit.go.
	limited                     bool
	permitsWanted, limitVersion int64
}

// Claim takes a batch of due messages, which can't be cancelled until they are
// settled. An order key's messages come in order, and in one open batch at a time.
// Those that have expired or are corrupt become dead letters instead, and a
// topic's pause or rate limit holds the rest back. So the batch can be empty
// while more is due: ask again at the [Next] time.
func (l *Lease) Claim(ctx context.Context, request ClaimRequest) (*Batch, Next, error) {
	if request.MaxMessages < 1 || request.MaxMessages > MaxClaimMessages {
		return nil, Next{}, fmt.Errorf("can't claim %d messages; ask for 1 to %d", request.MaxMessages, MaxClaimMessages)
	}
	if l.unanswered != "" {
		if _, err := l.Recover(ctx); err != nil {
			return nil, Next{}, err
		}
	}
	reply, err := l.runClaim(ctx, request)
	var permitWait time.Duration
	if err == nil && reply.limited {
		permitWait = l.takePermit(ctx, request.Topic, reply.permitsWanted, reply.limitVersion)
		if permitWait <= 0 { // It is used at once, since it might have lapsed by the poller's next round.
			reply, err = l.runClaim(ctx, request)
		}
	}
	if err != nil {
		return nil, Next{}, err
	}

	batch, next := &Batch{}, reply.next
	if reply.limited {
		next = next.notBefore(l.store.Now().Add(permitWait))
	} else if reply.claim != "" {
		if batch, err = l.loadBatch(ctx, l.token(), reply); err != nil {
			return nil, Next{}, err
		}
		if unsendable := batch.fillMessages(reply.now.UnixMilli()); len(unsendable) > 0 {
			if next, err = batch.settle(ctx, unsendable); err != nil {
				return nil, Next{}, err
			}
			next.UnfitBytes = reply.next.UnfitBytes
		}
		l.setOpen(batch.token, len(batch.Messages) > 0)
		l.spendPermit(request.Topic, len(batch.Messages))
	}
	l.unanswered = ""
	return batch, next, nil
}

// runClaim runs claim.lua under a new token.
func (l *Lease) runClaim(ctx context.Context, request ClaimRequest) (reply claimReply, err error) {
	l.lastClaim++
	l.unanswered = l.token()
	permit := l.permits[request.Topic]
	mix := cmp.Or(request.Mix, &Mix{Untried: request.MaxMessages, Retries: request.MaxMessages})
	a, err := l.store.ns.RunOne(ctx, l.shard.Op(l.store.scripts.claim, request.Topic,
		l.owner, l.lastClaim, request.MaxMessages, request.MaxBytes, !request.StrictBytes,
		mix.Untried, mix.Retries, permit.usable(), permit.version))
	if err == nil && a.Code == script.Fenced {
		err = ErrLeaseLost
	}
	reply.now, reply.limited = a.Now, a.Code == script.Limited
	reply.next, a = scanNext(a)
	if reply.limited {
		a.Scan(&reply.permitsWanted, &reply.limitVersion)
	} else {
		a.Scan(&reply.claim, &reply.supersededCount, &reply.next.UnfitBytes, &reply.records)
	}
	return reply, err
}

// token names the latest claim.
func (l *Lease) token() string { return l.owner + ":" + strconv.FormatInt(l.lastClaim, 10) }

// Recover hands back the messages of every claim that nobody will settle, and
// they go out again first. Those that an earlier owner may have sent are marked
// MaybeSent, and it returns their number.
func (l *Lease) Recover(ctx context.Context) (int, error) {
	claims, err := l.store.ns.Redis.HGetAll(ctx, l.shard.Claims).Result()
	if err != nil {
		return 0, connect.Classify(err)
	}
	total := 0
	for token, claim := range claims {
		if owner, _, _ := strings.Cut(token, ":"); l.isOpen(token) || slices.Contains(l.draining, owner) {
			continue
		}
		const unknownCount = -1 // It makes settle.lua check every record.
		batch, err := l.loadBatch(ctx, token, claimReply{claim: claim, supersededCount: unknownCount})
		if err != nil {
			return total, err
		}
		// Nothing was sent of this lease's own claim whose reply was lost.
		handBack, maybeSent := Settlement{Action: Release}, token != l.unanswered
		if maybeSent {
			handBack = Settlement{Action: Retry, Error: "the node that was sending it stopped"}
		}
		for i := range batch.slots {
			batch.slots[i].MaybeSent = batch.slots[i].MaybeSent || maybeSent
		}
		// Given the time 0, no TTL has run out. An expired message must first be stored as maybe sent.
		moves, nowMs := batch.fillMessages(0), l.store.Now().UnixMilli()
		for i := range batch.Messages {
			handBack.Index = i
			moves = append(moves, batch.move(handBack, nowMs))
		}
		// Our own batch may have ended since the claims were read.
		if _, err := batch.settle(ctx, moves); err != nil && !errors.Is(err, errClaimChanged) {
			return total, err
		}
		if maybeSent {
			total += len(batch.Messages)
		}
	}
	l.unanswered = ""
	return total, nil
}

// loadBatch decodes a claim's records, and reads them first unless the reply has them.
func (l *Lease) loadBatch(ctx context.Context, token string, reply claimReply) (_ *Batch, err error) {
	topic, members := record.DecodeClaim(reply.claim)
	if len(members) == 0 {
		return nil, l.dropCorruptClaim(ctx, token)
	}
	b := &Batch{lease: l, token: token, topic: topic, supersededCount: reply.supersededCount, slots: make([]slot, len(members))}
	if len(reply.records) != len(members) {
		if reply.records, err = l.readRecords(ctx, members); err != nil {
			return nil, err
		}
	}
	var lackingBodies []*record.Record
	for i, m := range members {
		sl := &b.slots[i]
		sl.member = m
		switch err := sl.Decode(m.Ref(), reply.records[i]); {
		case errors.Is(err, ErrNewerFormat):
			return nil, err
		case err != nil:
			sl.Record = *record.Placeholder(topic, m, l.store.Now().UnixMilli())
		case sl.Is(m) && sl.BodyApart:
			lackingBodies = append(lackingBodies, &sl.Record)
		}
	}
	return b, l.store.ns.LoadBodies(ctx, lackingBodies...)
}

// readRecords returns "" for one that is missing. A plain command saves copying each through Lua.
func (l *Lease) readRecords(ctx context.Context, members []record.Member) ([]string, error) {
	texts := make([]string, len(members)) // The refs, and then the records.
	for i, m := range members {
		texts[i] = string(m.Ref())
	}
	values, err := l.store.ns.Redis.HMGet(ctx, l.shard.Records, texts...).Result()
	for i, value := range values {
		texts[i], _ = value.(string)
	}
	return texts, connect.Classify(err)
}

// dropCorruptClaim removes what would stop the shard for ever, and returns the error to report.
func (l *Lease) dropCorruptClaim(ctx context.Context, token string) error {
	if err := l.store.ns.Redis.HDel(ctx, l.shard.Claims, token).Err(); err != nil {
		return connect.Classify(err)
	}
	return fmt.Errorf("dropped a damaged entry of %s; if it stood for messages, "+
		"export the namespace and import it into a new one to send them", l.shard.Claims)
}
