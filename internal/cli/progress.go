package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/term"
)

// progress draws a bar, if there is a terminal. As an io.Reader, it measures how much of a file is read.
type progress struct {
	in         io.Reader
	readBytes  atomic.Int64
	totalBytes int64     // zero for a pipe
	terminal   io.Writer // nil if there is none
}

func newProgress(out io.Writer, in io.Reader) *progress {
	p := &progress{in: in}
	if isTerminal(out) && !isTerminal(in) {
		p.terminal = out
	}
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			p.totalBytes = info.Size()
		}
	}
	return p
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (p *progress) Read(buf []byte) (int, error) {
	n, err := p.in.Read(buf)
	p.readBytes.Add(int64(n))
	return n, err
}

// draw shows how much of the file has been read.
func (p *progress) draw(lines int) {
	p.drawFraction(p.readBytes.Load(), p.totalBytes, plural(lines, "line"))
}

// drawFraction draws a bar of done out of total, or only the label if the total is zero.
func (p *progress) drawFraction(done, total int64, label string) {
	const width = 30
	switch {
	case p.terminal == nil:
	case total == 0:
		fmt.Fprint(p.terminal, label)
	default:
		done = min(done, total)
		fmt.Fprintf(p.terminal, "[%-*s] %3d%%  %s", width, strings.Repeat("=", int(done*width/total)), done*100/total, label)
	}
}

// clear erases the bar, so that something else can be written.
func (p *progress) clear() {
	if p.terminal != nil {
		fmt.Fprint(p.terminal, "\r\x1b[K")
	}
}
