package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/cli/backup"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/redisstore"
)

func (a *app) exportCommand() *cobra.Command {
	storage := config.DefaultStorage()
	command := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write a namespace as JSON Lines, for a backup or a move",
		Long: `Writes all that a namespace holds to FILE, or to standard output: messages, dead
letters, receipts, remembered cancels, schedules, layouts, and topics' pauses and
limits. It reads Redis itself, and changes nothing there.

Nodes may run meanwhile. Every message that waits from its start to its end is
in the export. For an exact copy, stop them first.`,
		Example: `  delayd export backup.jsonl --redis redis://127.0.0.1:6379
  delayd export --redis redis://127.0.0.1:6379 | gzip > backup.jsonl.gz`,
		Args: arguments("[FILE]"),
		RunE: func(command *cobra.Command, args []string) error {
			path, err := streamPath(args)
			switch {
			case err != nil:
				return err
			case storage.Redis == "":
				return errNoRedis
			}
			return a.export(command.Context(), &storage, path)
		},
	}
	// --shards is left out, so that its variable can be set for the import at the other end of a pipe.
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	storage.AddNamespaceFlags(all)
	all.SortFlags = false
	all.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "shards" {
			command.Flags().AddFlag(flag)
		}
	})
	return command
}

func (a *app) export(ctx context.Context, storage *config.Storage, path string) error {
	a.logger(config.Logging{LogLevel: slog.LevelWarn})
	client, err := daemon.Connect(ctx, storage.Redis)
	if err != nil {
		return err
	}
	defer client.Close()
	storage.Durability = redisstore.Durability{Memory: true} // An unsafe Redis needs a backup most.
	st, err := redisstore.OpenExisting(ctx, client, storage.StoreOptions())
	if errors.Is(err, redisstore.ErrNoNamespace) {
		return fmt.Errorf("the Redis at %s has no namespace %q; give the --namespace and --redis that the nodes have",
			setting.Host(storage.Redis), storage.Namespace)
	}
	if err != nil {
		return err
	}

	counter := &entryProgress{app: a, bar: newProgress(a.Stderr, nil), stage: "exporting"}
	var counts backup.Counts
	write := func(out io.Writer) (err error) {
		if isTerminal(out) {
			counter.bar.terminal = nil // The bar would be drawn among the lines.
		}
		counts, err = backup.Export(ctx, st, storage.Namespace, out, counter.observe)
		return err
	}
	if path == "-" {
		err = write(a.Stdout)
	} else {
		err = replaceFile(path, write)
	}
	counter.bar.clear()
	if err != nil {
		return fmt.Errorf("the export didn't finish: %w", orInterrupted(ctx, err))
	}
	a.hint("Exported from %s: %s.", storage.Namespace, describeCounts(counts))
	if counts.Damaged > 0 {
		return fmt.Errorf("the export is whole and can be imported, but %s in Redis can't be restored from it; "+
			"submit each again from its source", plural(counts.Damaged, "damaged record"))
	}
	return nil
}

// replaceFile gives a file its name only once it is whole and on disk, so that a
// failure leaves the last backup as it was. Only its owner can read it.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or redirect standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return fmt.Errorf("can't write in %s: %w", filepath.Dir(path), rootCause(err))
	}
	defer os.Remove(file.Name())
	err = write(file)
	if err == nil {
		err = file.Sync()
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
