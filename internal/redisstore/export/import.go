package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Outcome is what [Importer.Import] did with an entry.
type Outcome uint8

// The outcomes. Only the first stores anything.
const (
	// Imported means that the entry was stored.
	Imported Outcome = iota + 1
	// AlreadyThere means that the namespace has it, or an earlier import has dealt with it.
	AlreadyThere
	// LeftOut means that it is corrupt, or that the namespace has something else in its
	// place: another message or a remembered cancel of its id, another layout, limit or schedule.
	LeftOut
)

var idPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// IsID reports whether an export can have this id.
func IsID(id string) bool { return idPattern.MatchString(id) }

var errWritesLost = fmt.Errorf("%w: it has lost some of the import's writes, in a restart or a failover", connect.ErrUnavailable)

// Target is the namespace that an import writes to.
type Target struct {
	Namespace *namespace.Client
	Schedules *schedules.Table
	// Prepare upgrades the namespace, before the first write.
	Prepare func(context.Context) error
	Pause   func(ctx context.Context, topic string) (message.Control, error)
	Limit   func(ctx context.Context, topic string, perSecond float64) (message.Control, error)
}

// Importer stores the entries of one export. It is not safe for concurrent use.
//
// Each shard keeps a checkpoint, the number of the export's last entry that it has seen, and skips
// those up to it. So a new Importer can start from the first entry at any time, but must never
// leave one out or change their order.
type Importer struct {
	target Target
	ns     *namespace.Client
	script *script.Script
	// checkpointField is the export's field in each shard's meta.
	checkpointField string
	// number counts the entries, and lastSent has the last that went to each shard.
	number   int
	lastSent map[*keys.Shard]int
	// ownControls are the namespace's own, as they were before the first was imported.
	ownControls map[string]message.Control
	// ownSchedules are the namespace's own that have the names of the present entries.
	ownSchedules map[string]*record.Schedule
	// ops wait to be sent, and outcomes has the place for the answer to each.
	ops      []*script.Op
	outcomes []*Outcome
	err      error
}

// NewImporter starts an import. exportID is the caller's name for one [Run]: see [IsID].
func NewImporter(target Target, exportID string) *Importer {
	im := &Importer{
		target: target, ns: target.Namespace, checkpointField: "import:" + exportID, lastSent: map[*keys.Shard]int{},
		script: target.Namespace.LoadWithKeys("export/import", (*keys.Shard).ForSchedules, script.MaxItems).Durably(),
	}
	if !IsID(exportID) {
		im.err = fmt.Errorf("export id %.80q: use 1 to 64 ASCII letters, digits, _ and -", exportID)
	}
	return im
}

// Import stores the export's next entries, and returns their outcomes. It never
// changes a live message, and takes no account of quotas or of a destination's rules.
// After an error, only a new Importer can go on.
func (im *Importer) Import(ctx context.Context, entries ...Entry) ([]Outcome, error) {
	outcomes := make([]Outcome, len(entries))
	if im.err == nil && im.number == 0 {
		im.err = im.target.Prepare(ctx)
	}
	if im.err == nil {
		im.ownSchedules, im.err = im.target.Schedules.Named(ctx, scheduleNames(entries))
	}
	for i := 0; i < len(entries) && im.err == nil; i++ {
		im.err = im.add(ctx, entries[i], &outcomes[i])
	}
	if im.err == nil {
		im.err = im.flush(ctx)
	}
	if im.err != nil {
		return nil, im.err
	}
	return outcomes, nil
}

func scheduleNames(entries []Entry) (names []string) {
	for _, entry := range entries {
		if sc, ok := entry.(*record.Schedule); ok && sc.Validate() == nil {
			names = append(names, sc.Name)
		}
	}
	return names
}

func (im *Importer) add(ctx context.Context, entry Entry, outcome *Outcome) (err error) {
	im.number++
	if err := entry.Validate(); err != nil {
		return fmt.Errorf("entry %d: %w", im.number, err)
	}
	var ops []*script.Op
	switch e := entry.(type) {
	case *Message:
		ops = append(ops, im.messageOp(e.record()))
	case *Cancel:
		for _, sh := range im.ns.RememberingShards() {
			ops = append(ops, im.op(sh, item{name: record.RememberedCancel(e.ID, e.Topic), ms: record.CeilUnixMs(e.Until)}))
		}
	case *record.Schedule:
		if ops, err = im.scheduleOps(*e, outcome); err != nil {
			return err
		}
	case *Control:
		*outcome, err = im.once(ctx, func() (Outcome, error) { return im.importControl(ctx, e) })
	case *Layout:
		*outcome, err = im.once(ctx, func() (Outcome, error) { return im.importLayout(ctx, e) })
	default:
		*outcome = LeftOut
	}
	// The ops of two topics run in no fixed order, and a checkpoint must pass no entry that isn't stored.
	if len(ops) > 0 && len(im.ops) > 0 && ops[0].Topic != im.ops[0].Topic {
		err = im.flush(ctx)
	}
	for _, op := range ops {
		im.ops, im.outcomes = append(im.ops, op), append(im.outcomes, outcome)
	}
	return err
}

func (im *Importer) flush(ctx context.Context) error {
	if err := im.ns.Run(ctx, im.ops); err != nil {
		return err
	}
	for i, op := range im.ops {
		switch outcome := im.outcomes[i]; op.Answer.Code {
		case script.Fenced:
			return errWritesLost
		case script.Done:
			*outcome = Imported
		case script.Changed:
			*outcome = cmp.Or(*outcome, AlreadyThere) // A cancel may have an op for each shard.
		default:
			*outcome = LeftOut
		}
	}
	im.ops, im.outcomes = nil, nil
	return nil
}

// item is an entry as import.lua takes it. The zero value only moves the checkpoint on.
type item struct {
	topic, name  string
	record, body []byte
	ms           int64
}

func (im *Importer) op(sh *keys.Shard, it item) *script.Op {
	op := sh.Op(im.script, it.topic, im.checkpointField, im.lastSent[sh], im.number, it.name, it.record, it.ms, it.body)
	op.SizeBytes, im.lastSent[sh] = len(it.body), im.number
	return op
}

func (im *Importer) messageOp(r *record.Record) *script.Op {
	encoded, body, sizeBytes := im.ns.Compressor.Encode(r)
	ref := r.StoredRef()
	op := im.op(im.ns.Shards.Of(ref), item{topic: r.Topic, name: string(ref), record: encoded, body: body, ms: r.TTL.Milliseconds()})
	op.SizeBytes = sizeBytes
	return op
}

// scheduleOps never changes a schedule that the namespace has. The checkpoint passes it all the same.
func (im *Importer) scheduleOps(sc record.Schedule, outcome *Outcome) ([]*script.Op, error) {
	sh := im.ns.Shards.OfSchedule(&sc)
	if own := im.ownSchedules[sc.Name]; own != nil {
		*outcome = LeftOut
		if own.CreatedAt.Equal(sc.CreatedAt) && own.Version >= sc.Version {
			*outcome = AlreadyThere
		}
		return []*script.Op{im.op(sh, item{})}, nil
	}
	sc.Behind = true
	sc.Confirm()
	encoded, err := sc.Encode()
	return []*script.Op{im.op(sh, item{name: sc.Name, body: encoded, ms: record.CeilUnixMs(sc.Next)})}, err
}

// once applies an entry that belongs to no shard, unless the first shard's checkpoint
// has passed it. So a second import doesn't undo what has been changed since.
func (im *Importer) once(ctx context.Context, apply func() (Outcome, error)) (Outcome, error) {
	if err := im.flush(ctx); err != nil {
		return 0, err
	}
	first := im.ns.Shards[0]
	checkpoint, err := im.ns.Redis.HGet(ctx, first.Meta, im.checkpointField).Int()
	if err != nil && !errors.Is(err, redis.Nil) {
		return 0, connect.Classify(err)
	}
	if checkpoint >= im.number {
		return AlreadyThere, nil
	}
	outcome, err := apply()
	if err != nil {
		return 0, err
	}
	im.ops, im.outcomes = []*script.Op{im.op(first, item{})}, []*Outcome{new(Outcome)}
	return outcome, im.flush(ctx)
}

// importControl never resumes a topic, and keeps a limit that it has.
func (im *Importer) importControl(ctx context.Context, c *Control) (_ Outcome, err error) {
	if im.ownControls == nil {
		im.ownControls, err = im.ns.Controls(ctx)
	}
	if err == nil && c.Paused {
		_, err = im.target.Pause(ctx, c.Topic)
	}
	switch limit := im.ownControls[c.Topic].PerSecond; {
	case err != nil || c.PerSecond == 0:
	case limit != 0 && limit != c.PerSecond:
		return LeftOut, nil
	default:
		_, err = im.target.Limit(ctx, c.Topic, c.PerSecond)
	}
	return Imported, err
}

// importLayout keeps a layout that the namespace has, since its nodes may be sending by it.
func (im *Importer) importLayout(ctx context.Context, l *Layout) (Outcome, error) {
	key := keys.Layout(im.ns.Name, l.Name)
	isNew, err := im.ns.Redis.SetNX(ctx, key, l.Layout, keys.LayoutLifetime).Result()
	if err != nil || isNew {
		return Imported, connect.Classify(err)
	}
	stored, err := im.ns.Redis.Get(ctx, key).Result()
	if stored == string(l.Layout) {
		return AlreadyThere, connect.Classify(err)
	}
	return LeftOut, connect.Classify(err)
}
