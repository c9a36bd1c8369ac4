package cloudwatch

import (
	"sync/atomic"
	"time"
)

// clock knows how far CloudWatch's clock is ahead of ours.
type clock struct{ ahead atomic.Int64 }

func (c *clock) offset() time.Duration { return time.Duration(c.ahead.Load()) }

func (c *clock) now() time.Time { return time.Now().Add(c.offset()) }

// movedFrom reports whether a fetch that assumed an offset has asked for the wrong periods.
func (c *clock) movedFrom(offset time.Duration) bool {
	return (c.offset() - offset).Abs() > 5*time.Second
}

// observe takes the Date of a reply. That is cut to the second, and was written at some moment of
// the call, so it only gives a range. The offset stays as it is while it is near that range.
func (c *clock) observe(date, sent, received time.Time) {
	const tolerance = 2 * time.Second
	least, most := date.Sub(received), date.Add(time.Second).Sub(sent)
	if offset := c.offset(); offset >= least-tolerance && offset <= most+tolerance {
		return
	}
	if least <= 0 && 0 <= most {
		least = 0
	}
	c.ahead.Store(int64(least))
}
