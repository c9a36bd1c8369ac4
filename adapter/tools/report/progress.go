package report

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// quietFor is how long a run may take without showing progress, and the pause between the lines of
// progress that go to a file.
const quietFor = 2 * time.Second

// Progress tells of a long run: on a terminal in one line that Clear erases, else in a line now
// and then. It is safe for concurrent use.
type Progress struct {
	out      io.Writer
	terminal bool

	mu    sync.Mutex
	last  time.Time
	shown bool
}

// NewProgress starts the clock.
func NewProgress(out io.Writer) *Progress {
	return &Progress{out: out, terminal: IsTerminal(out), last: time.Now()}
}

// Step says how far the run has got.
func (p *Progress) Step(done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case time.Since(p.last) < quietFor:
	case p.terminal:
		p.shown = true
		fmt.Fprintf(p.out, "\r%d of %d done", done, total)
	default:
		p.last = time.Now()
		fmt.Fprintf(p.out, "%d of %d done\n", done, total)
	}
}

// Clear makes way for the report.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
