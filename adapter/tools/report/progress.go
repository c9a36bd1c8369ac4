package report

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// quietFor is how long a run may take without showing progress, and the pause between the lines that
	// go to a file.
	quietFor = 2 * time.Second
	// redrawAfter is the pause on a terminal. A replay takes tens of thousands of steps a second.
	redrawAfter = 100 * time.Millisecond
)

// Progress tells of a long run: on a terminal in one line that Clear erases, else in a line now
// and then. It is safe for concurrent use.
type Progress struct {
	out      io.Writer
	terminal bool

	mu    sync.Mutex
	next  time.Time
	shown bool
}

// NewProgress starts the clock.
func NewProgress(out io.Writer) *Progress {
	return &Progress{out: out, terminal: isTerminal(out), next: time.Now().Add(quietFor)}
}

// Step says how far the run has got.
func (p *Progress) Step(done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case time.Now().Before(p.next):
	case p.terminal:
		p.shown, p.next = true, time.Now().Add(redrawAfter)
		fmt.Fprintf(p.out, "\r%d of %d done", done, total)
	default:
		p.next = time.Now().Add(quietFor)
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
