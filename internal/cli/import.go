package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/cli/backup"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/redischeck"
)

type importer struct {
	*app
	storage     config.Storage
	check, json bool
	report      importReport
}

type importReport struct {
	File         backup.Counts `json:"file"`
	Imported     int           `json:"imported"`
	AlreadyThere int           `json:"already_there"`
	LeftOut      int           `json:"left_out"`
}

func (a *app) importCommand() *cobra.Command {
	i := &importer{app: a, storage: config.DefaultStorage()}
	command := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Restore an export, into any number of shards",
		Long: `Stores what delayd export wrote, from FILE or standard input. It writes to Redis
itself, and creates the namespace if that is new. Nodes may run meanwhile, and
send at once whatever is due.

It never changes a live message. It is safe to run again at any time: it goes on
where it stopped, and brings back nothing that it has stored before.`,
		Example: `  delayd import backup.jsonl --redis redis://127.0.0.1:6379
  delayd import backup.jsonl --check
  delayd export | delayd import --namespace wider --shards 64    # with DELAYD_REDIS set`,
		Args: arguments("[FILE]"),
		RunE: func(command *cobra.Command, args []string) error {
			path, err := streamPath(args)
			switch {
			case err != nil:
				return err
			case i.storage.Redis == "" && !i.check:
				return errNoRedis
			case path == "-" && isTerminal(a.Stdin):
				return usagef("FILE is missing; name an export, or pipe one in")
			}
			return a.withInput(path, "the export", func(in io.Reader) error { return i.run(command.Context(), in) })
		},
	}
	flags := command.Flags()
	i.storage.AddNamespaceFlags(flags)
	flags.Lookup("shards").Usage = "`N` shards for a new namespace; 0 takes the stored number, or the export's"
	i.storage.AddDurabilityFlag(flags)
	flags.BoolVar(&i.storage.AllowEviction, "allow-eviction", false, "import even if Redis has an eviction policy that deletes messages")
	flags.BoolVar(&i.check, "check", false, "only check the file; it needs no Redis")
	flags.BoolVar(&i.json, "json", false, "print the counts as JSON")
	setting.Scope(flags, "import", "check")
	return command
}

func (i *importer) run(ctx context.Context, in io.Reader) error {
	if i.check {
		if err := i.checkFile(ctx, in); err != nil {
			return err
		}
		return i.print("The export is whole: %s.\n", describeCounts(i.report.File))
	}

	i.logger(config.Logging{LogLevel: slog.LevelWarn})
	client, err := daemon.Connect(ctx, i.storage.Redis)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := i.inspect(ctx, client); err != nil {
		return err
	}
	if err := i.checkAndRewind(ctx, in); err != nil {
		return fmt.Errorf("%w\nNothing was imported", err)
	}
	return i.load(ctx, in, func(header backup.Header) (*redisstore.Store, error) {
		options := i.storage.StoreOptions()
		st, err := redisstore.OpenExisting(ctx, client, options)
		if !errors.Is(err, redisstore.ErrNoNamespace) {
			return st, err
		}
		options.Shards = cmp.Or(options.Shards, header.Shards)
		return redisstore.Open(ctx, client, options)
	})
}

// inspect checks Redis as a node would. If it evicted an imported message, a second import would not
// restore it: Redis remembers how far the first one came.
func (i *importer) inspect(ctx context.Context, client redis.UniversalClient) error {
	findings, err := redischeck.Inspect(ctx, client, redischeck.Needs{Durability: i.storage.Durability, AllowEviction: i.storage.AllowEviction})
	if err != nil {
		i.hint("warning: can't tell whether Redis evicts or persists: %s", safe(err.Error()))
	}
	for _, finding := range findings {
		if finding.Fatal {
			return errors.New(finding.Text)
		}
		i.hint("warning: %s", safe(finding.Text))
	}
	return nil
}

// checkAndRewind finds a file's faults before anything is stored. It skips a pipe, which can be read
// only once.
func (i *importer) checkAndRewind(ctx context.Context, in io.Reader) error {
	file, ok := in.(io.Seeker)
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil //nolint:nilerr // It is a pipe.
	}
	if err := i.checkFile(ctx, in); err != nil {
		return err
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}

func (i *importer) checkFile(ctx context.Context, in io.Reader) error {
	counter := &entryProgress{app: i.app, bar: newProgress(i.Stderr, in), stage: "checking"}
	defer counter.bar.clear()
	reader, err := backup.NewReader(exportLines(counter.bar))
	if err != nil {
		return err
	}
	observe := counter.observe
	if !i.check {
		observe = func(export.Entry) { counter.count() } // load will name the corrupt ones.
	}
	err = reader.Check(ctx, observe)
	i.report.File = reader.Counts
	return orInterrupted(ctx, err)
}

// load imports the file, into the store that open returns for its header.
func (i *importer) load(ctx context.Context, in io.Reader, open func(backup.Header) (*redisstore.Store, error)) error {
	counter := &entryProgress{app: i.app, bar: newProgress(i.Stderr, in), stage: "importing"}
	reader, err := backup.NewReader(exportLines(counter.bar))
	if err != nil {
		return err
	}
	st, err := open(reader.Header)
	if err != nil {
		return err
	}
	r := &i.report
	err = backup.Import(ctx, st, reader, func(entry export.Entry, outcome export.Outcome) {
		counter.count()
		switch outcome {
		case export.Imported:
			r.Imported++
		case export.AlreadyThere:
			r.AlreadyThere++
		case export.LeftOut:
			r.LeftOut++
			counter.warn("left out " + whyLeftOut(entry))
		}
	})
	counter.bar.clear()
	if err != nil {
		return fmt.Errorf("%w\nThe import stopped after %d entries. It is safe to run again on the whole export, and goes on from there",
			orInterrupted(ctx, err), counter.entries)
	}
	r.File = reader.Counts
	return i.print("The export has %s.\n%d imported into %s (%s), %d already there, %d left out.\n", describeCounts(r.File),
		r.Imported, i.storage.Namespace, plural(st.Shards(), "shard"), r.AlreadyThere, r.LeftOut)
}

func (i *importer) print(format string, args ...any) error {
	if !i.json {
		return i.printf(format, args...)
	}
	return i.encodeJSON(i.report)
}

// exportLines gives package backup the lines of a file.
func exportLines(in io.Reader) backup.Lines {
	lines := newLineReader(in, backup.MaxLineBytes)
	return func() (int, []byte, error) {
		l, err := lines.next()
		if l.tooLong {
			detail := fmt.Sprintf("it is over the limit of %d MiB, so this is no export; use a file that delayd export wrote", backup.MaxLineBytes>>20)
			err = &backup.FileError{Line: l.number, Detail: detail}
		}
		return l.number, l.text, err
	}
}

func whyLeftOut(entry export.Entry) string {
	switch e := entry.(type) {
	case *export.Message:
		return nameMessage(e.ID, e.OrderKey) + ": the namespace has another message with this id, or a cancel of it"
	case *export.Control:
		return fmt.Sprintf("the limit of %s: the topic has another", e.Topic)
	case *export.Layout:
		return fmt.Sprintf("the layout %q: the namespace has another", e.Name)
	case *record.Schedule:
		return fmt.Sprintf("the schedule %q: the namespace has another with this name", e.Name)
	case *export.Corrupt:
		return nameCorrupt(e) + ": it is damaged"
	}
	return "an entry"
}
