package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
)

// ImportOutcome is what [Importer.Import] did with an entry.
type ImportOutcome uint8

// The outcomes. Only the first stores anything.
const (
	// Imported means that the entry was stored.
	Imported ImportOutcome = iota + 1
	// AlreadyThere means that the namespace has it, or an earlier import has dealt with it.
	AlreadyThere
	// LeftOut means that it is damaged, or that the namespace has something else in its
	// place: another message or a remembered cancel of its id, another layout, limit or schedule.
	LeftOut
)

var exportIDPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// IsExportID reports whether an export can have this id.
func IsExportID(id string) bool { return exportIDPattern.MatchString(id) }

var errLedgerBehind = fmt.Errorf("%w: it has lost some of the import's writes, in a restart or a failover", ErrUnavailable)

// Importer stores the entries of one export. It is not safe for concurrent use.
//
// Each shard keeps a ledger of how far that export has come, and skips what it
// has seen. So a new Importer can start from the first entry at any time, but
// must never leave one out or change their order.
type Importer struct {
	store *Store
	// ledger is the export's field in each shard's meta.
	ledger string
	// number counts the entries, and reached has each shard's last.
	number  int
	reached map[*shard]int
	// controls are the namespace's own, as they were before the first was imported.
	controls map[string]message.Control
	// schedules are the namespace's own that have the names of the present entries.
	schedules map[string][]*Schedule
	// ops wait to be sent, and outcomes has the place for the answer to each.
	ops      []*op
	outcomes []*ImportOutcome
	err      error
}

// Importer starts an import. exportID is the caller's name for one run of
// [Store.Export]: 1 to 64 ASCII letters, digits, _ and -.
func (s *Store) Importer(exportID string) *Importer {
	im := &Importer{store: s, ledger: "import:" + exportID, reached: map[*shard]int{}}
	if !IsExportID(exportID) {
		im.err = fmt.Errorf("export id %.80q: use 1 to 64 ASCII letters, digits, _ and -", exportID)
	}
	return im
}

// Import stores the export's next entries, and returns their outcomes. It never
// changes a live message, and takes no account of quotas or of [Options.Check].
// After an error, only a new Importer can go on.
func (im *Importer) Import(ctx context.Context, entries ...Entry) ([]ImportOutcome, error) {
	outcomes := make([]ImportOutcome, len(entries))
	if im.err == nil && im.number == 0 {
		im.err = im.store.prepare(ctx)
	}
	if im.err == nil {
		im.err = im.findSchedules(ctx, entries)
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

func (im *Importer) add(ctx context.Context, entry Entry, outcome *ImportOutcome) (err error) {
	im.number++
	if err := entry.Validate(); err != nil {
		return fmt.Errorf("entry %d: %w", im.number, err)
	}
	var ops []*op
	switch e := entry.(type) {
	case *SavedMessage:
		ops = append(ops, im.messageOp(e.record()))
	case *SavedCancel:
		for _, sh := range im.store.rememberingShards() {
			ops = append(ops, im.op(sh, "", rememberedMember(e.ID, e.Topic), nil, ceilUnixMs(e.Until), nil))
		}
	case *Schedule:
		if ops, err = im.scheduleOps(*e, outcome); err != nil {
			return err
		}
	case *SavedControl:
		*outcome, err = im.once(ctx, func() (ImportOutcome, error) { return im.importControl(ctx, e) })
	case *SavedLayout:
		*outcome, err = im.once(ctx, func() (ImportOutcome, error) { return im.store.importLayout(ctx, e) })
	case *Damaged:
		*outcome = LeftOut
	}
	// Topics run in no fixed order, and a ledger must pass no entry that isn't stored.
	if len(ops) > 0 && len(im.ops) > 0 && ops[0].topic != im.ops[0].topic {
		err = im.flush(ctx)
	}
	for _, o := range ops {
		im.ops, im.outcomes = append(im.ops, o), append(im.outcomes, outcome)
	}
	return err
}

func (im *Importer) flush(ctx context.Context) error {
	if err := im.store.run(ctx, im.ops); err != nil {
		return err
	}
	for i, o := range im.ops {
		switch outcome := im.outcomes[i]; o.answer.code {
		case codeFenced:
			return errLedgerBehind
		case codeDone:
			*outcome = Imported
		case codeChanged:
			*outcome = cmp.Or(*outcome, AlreadyThere) // A cancel may have an op for each shard.
		default:
			*outcome = LeftOut
		}
	}
	im.ops, im.outcomes = nil, nil
	return nil
}

// op returns the present entry as an item for import.lua.
func (im *Importer) op(sh *shard, topic, key string, value []byte, ms int64, body []byte) *op {
	previous := im.reached[sh]
	im.reached[sh] = im.number
	return &op{
		script: im.store.scripts.restore, shard: sh, topic: topic, sizeBytes: len(value) + len(body),
		args: []any{im.ledger, previous, im.number, key, value, ms, body},
	}
}

func (im *Importer) messageOp(r *record) *op {
	encoded, body, sizeBytes := im.store.compressor.pack(r)
	o := im.op(im.store.shardOf(r.ref()), r.Topic, string(r.ref()), encoded, r.TTL.Milliseconds(), body)
	o.sizeBytes = sizeBytes
	return o
}

func (im *Importer) findSchedules(ctx context.Context, entries []Entry) error {
	var names []string
	for _, entry := range entries {
		if sc, ok := entry.(*Schedule); ok && sc.Validate() == nil {
			names = append(names, sc.Name)
		}
	}
	im.schedules = map[string][]*Schedule{}
	for chunk := range slices.Chunk(names, maxSchedulesRead) {
		found, err := im.store.findSchedules(ctx, im.store.scripts.readSchedule, chunk...)
		if err != nil {
			return err
		}
		maps.Copy(im.schedules, found.copies)
	}
	return nil
}

// scheduleOps never changes a schedule that the namespace has. The ledger passes it all the same.
func (im *Importer) scheduleOps(sc Schedule, outcome *ImportOutcome) ([]*op, error) {
	sh := im.store.scheduleShard(&sc)
	if known := im.schedules[sc.Name]; len(known) > 0 {
		if *outcome = LeftOut; known[0].CreatedAt.Equal(sc.CreatedAt) && known[0].Version >= sc.Version {
			*outcome = AlreadyThere
		}
		return []*op{im.op(sh, "", "", nil, 0, nil)}, nil
	}
	sc.Behind = true
	sc.settle()
	encoded, err := sc.encode()
	return []*op{im.op(sh, "", sc.Name, nil, msOrZero(sc.Next), encoded)}, err
}

// once applies an entry that belongs to no shard, unless the first shard's ledger
// has passed it. So a second import doesn't undo what has been changed since.
func (im *Importer) once(ctx context.Context, apply func() (ImportOutcome, error)) (ImportOutcome, error) {
	if err := im.flush(ctx); err != nil {
		return 0, err
	}
	first := im.store.shards[0]
	reached, err := im.store.client.HGet(ctx, first.meta(), im.ledger).Int()
	if err != nil && !errors.Is(err, redis.Nil) {
		return 0, classify(err)
	}
	if reached >= im.number {
		return AlreadyThere, nil
	}
	outcome, err := apply()
	if err != nil {
		return 0, err
	}
	im.ops, im.outcomes = []*op{im.op(first, "", "", nil, 0, nil)}, []*ImportOutcome{new(ImportOutcome)}
	return outcome, im.flush(ctx)
}

// importControl never resumes a topic, and keeps a limit that it has.
func (im *Importer) importControl(ctx context.Context, c *SavedControl) (_ ImportOutcome, err error) {
	if im.controls == nil {
		im.controls, err = im.store.Controls(ctx)
	}
	if err == nil && c.Paused {
		_, err = im.store.Pause(ctx, c.Topic)
	}
	switch limit := im.controls[c.Topic].PerSecond; {
	case err != nil || c.PerSecond == 0:
	case limit != 0 && limit != c.PerSecond:
		return LeftOut, nil
	default:
		_, err = im.store.Limit(ctx, c.Topic, c.PerSecond)
	}
	return Imported, err
}

// importLayout keeps a layout that the namespace has, since its nodes may be sending by it.
func (s *Store) importLayout(ctx context.Context, l *SavedLayout) (ImportOutcome, error) {
	key := layoutKey(s.options.Namespace, l.Name)
	isNew, err := s.client.SetNX(ctx, key, l.Layout, layoutLifetime).Result()
	if err != nil || isNew {
		return Imported, classify(err)
	}
	stored, err := s.client.Get(ctx, key).Result()
	if stored == string(l.Layout) {
		return AlreadyThere, classify(err)
	}
	return LeftOut, classify(err)
}
