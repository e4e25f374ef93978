//go:build integration

package manual

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/delayd/delayd/internal/testing/servers"
)

const pollInterval = 20 * time.Millisecond

// A Reader follows one page, in the way that the package's comment describes.
type Reader struct {
	// Patience is how long it waits for output that should come by itself.
	Patience time.Duration

	tb         testing.TB
	repository string
	terminal   Terminal
	serving    map[string]*server // by port
}

// server is a block that was left running.
type server struct {
	*servers.Job
	kill context.CancelFunc
	// seen is the length of its output when the last sh block began.
	seen int
}

// NewReader returns a reader in an empty folder. What it leaves running ends with the test.
func NewReader(tb testing.TB, repository string) *Reader {
	tb.Helper()
	path := filepath.Dir(servers.Delayd(tb)) + ":" + os.Getenv("PATH")
	return &Reader{
		Patience:   time.Minute,
		tb:         tb,
		repository: repository,
		terminal:   Terminal{Dir: tb.TempDir(), Env: []string{"PATH=" + path}},
		serving:    map[string]*server{},
	}
}

// Follow goes through the page's blocks, and returns an error for the first that is wrong.
func (r *Reader) Follow(page Page) error {
	blocks := page.Blocks()
	for len(blocks) > 0 {
		block := blocks[0]
		blocks = blocks[1:]
		shown := "..." // A page that shows no output allows any.
		if block.Language == "sh" && len(blocks) > 0 && blocks[0].Language == "text" && !blocks[0].Has("from") {
			shown = blocks[0].Text
			blocks = blocks[1:]
		}
		if err := r.follow(block, shown); err != nil {
			return fmt.Errorf("line %d:\n%s\n%w", block.Line, block.Text, err)
		}
	}
	return nil
}

func (r *Reader) follow(block Block, shown string) error {
	if block.Has("file") {
		if err := os.WriteFile(filepath.Join(r.terminal.Dir, block.Marks["file"]), []byte(block.Text), 0o600); err != nil {
			return err
		}
	}
	switch {
	case block.Has("skip"):
		return nil
	case block.Language == "sh":
		return r.script(block, shown)
	case block.Language == "yaml":
		return r.loadConfig(block.Text)
	case block.Language == "text":
		source := r.serving[block.Marks["from"]]
		if source == nil {
			return errors.New("this output follows no sh block, and names no running one with from=PORT")
		}
		return eventually(r.Patience, func() error { return compare(block.Text, source.Printed()[source.seen:]) })
	default:
		return nil
	}
}

func (r *Reader) script(block Block, shown string) error {
	for _, running := range r.serving {
		running.seen = len(running.Printed())
	}
	terminal := r.terminal
	if block.Has("repo") {
		terminal.Dir = r.repository
	}
	if block.Has("stops") {
		if err := r.stop(block.Marks["stops"]); err != nil {
			return err
		}
	}
	switch {
	case block.Has("serves"):
		return r.serve(terminal, block, shown)
	case block.Has("background"):
		job := terminal.Start(r.tb, block.Text)
		return eventually(r.Patience, func() error { return compare(shown, job.Printed()) })
	case block.Has("retry"):
		return eventually(r.Patience, func() error { return r.run(terminal, block, shown) })
	default:
		return r.run(terminal, block, shown)
	}
}

func (r *Reader) run(terminal Terminal, block Block, shown string) error {
	printed, err := terminal.output(r.tb.Context(), block.Text)
	switch {
	case err != nil && !block.Has("fails"):
		return fmt.Errorf("%w, after it printed:\n%s", err, printed)
	case err == nil && block.Has("fails"):
		return fmt.Errorf("it should fail, but succeeded and printed:\n%s", printed)
	default:
		return compare(shown, printed)
	}
}

func (r *Reader) serve(terminal Terminal, block Block, shown string) error {
	port := block.Marks["serves"]
	if err := r.stop(port); err != nil {
		return err
	}
	ctx, kill := context.WithCancel(r.tb.Context())
	job := servers.Watch(r.tb, terminal.command(ctx, block.Text))
	r.serving[port] = &server{Job: job, kill: kill}

	// The script may have to be compiled first, so only its end cuts the long wait short.
	ended := make(chan struct{})
	go func() { job.Wait(); close(ended) }()
	for giveUp := time.After(scriptTimeout); !isOpen(port); {
		select {
		case <-ended:
			return fmt.Errorf("it ended before it opened port %s, and printed:\n%s", port, job.Printed())
		case <-giveUp:
			return fmt.Errorf("it didn't open port %s", port)
		case <-time.After(pollInterval):
		}
	}
	return eventually(r.Patience, func() error { return compare(shown, job.Printed()) })
}

// stop frees a port. It waits even if this page didn't use it, since the last page's
// programs may still be dying.
func (r *Reader) stop(port string) error {
	if running := r.serving[port]; running != nil {
		running.kill()
		delete(r.serving, port)
	}
	return eventually(scriptTimeout, func() error {
		if isOpen(port) {
			return fmt.Errorf("port %s is still in use", port)
		}
		return nil
	})
}

func (r *Reader) loadConfig(yaml string) error {
	file := filepath.Join(r.tb.TempDir(), "delayd.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		return err
	}
	return r.run(r.terminal, Block{Text: "delayd serve --print-config --config '" + file + "'"}, "...")
}

func compare(shown, printed string) error {
	if !Shows(shown, printed) {
		return fmt.Errorf("the page shows:\n%s\nbut the output is:\n%s", shown, printed)
	}
	return nil
}

// eventually repeats a check until it passes, or returns its last error when the time is up.
func eventually(patience time.Duration, check func() error) error {
	for giveUp := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		if err := check(); err == nil || time.Now().After(giveUp) {
			return err
		}
	}
}

func isOpen(port string) bool {
	conn, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}
