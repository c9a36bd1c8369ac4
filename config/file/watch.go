package file

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/config"
)

const (
	// pollInterval is how often Watch looks at the file. Looking by path needs no care for symlinks,
	// renames or file systems that send no events.
	pollInterval = time.Second
	// rereadAfter is when a file is read although it looks the same, since a copy may keep its date.
	rereadAfter = time.Minute
	// coarsestDate is the largest step in which a file system counts time.
	coarsestDate = 2 * time.Second

	// maxLogged bounds the problems that one load writes to the log.
	maxLogged = 50
)

// version tells one state of the file from another.
type version struct {
	sum     [sha256.Size]byte
	failure string
}

// snapshot is the result of one read of the file.
type snapshot struct {
	data []byte
	err  error
	// info is from just before the read. It is nil if that failed.
	info fs.FileInfo
}

func read(path string) snapshot {
	fail := func(err error) snapshot { return snapshot{err: fmt.Errorf("reading the configuration: %w", err)} }
	f, err := os.Open(path)
	if err != nil {
		return fail(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return fail(err)
	}
	// One byte past the limit is enough to be refused.
	limit := int64(config.FileLimits.Bytes) + 1
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), limit)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, limit)); err != nil {
		return fail(err)
	}
	return snapshot{data: data.Bytes(), info: info}
}

func (s snapshot) version() version {
	if s.err != nil {
		return version{failure: s.err.Error()}
	}
	return version{sum: sha256.Sum256(s.data)}
}

// Watch loads the file whenever it has changed, until ctx ends.
func (s *Source) Watch(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var (
		seen version
		// loaded describes the file at readAt, if there was nothing new in it then.
		loaded fs.FileInfo
		readAt time.Time
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if loaded != nil && time.Since(readAt) < rereadAfter && s.unchangedSince(loaded, readAt) {
			continue
		}
		loaded, readAt = nil, time.Now()
		file := read(s.path)
		switch current := file.version(); {
		case current == s.lastTried():
			seen, loaded = current, file.info
		case current != seen:
			// The first half of a file is often valid, so a version must hold still for one interval.
			seen = current
		default:
			s.log(klog.FromContext(ctx), s.load(file))
			debug.FreeOSMemory() // Parsing takes several times the memory that the catalog keeps.
		}
	}
}

// unchangedSince goes by the file's identity, size and date. If it was read just after a write, a
// second write may have the same date, so it then counts as changed.
func (s *Source) unchangedSince(before fs.FileInfo, readAt time.Time) bool {
	now, err := os.Stat(s.path)
	return err == nil && os.SameFile(before, now) && now.Size() == before.Size() && now.ModTime().Equal(before.ModTime()) &&
		readAt.Sub(before.ModTime()) > coarsestDate
}

func (s *Source) lastTried() version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tried
}

func (s *Source) log(logger klog.Logger, err error) {
	if err != nil {
		logger.Error(err, "Cannot reload the configuration; the last good one stays in force", "file", s.path)
		return
	}
	problems := s.store.Catalog().ProblemsOf(s.path, "")
	logger.Info("Reloaded the configuration", "file", s.path, "problems", len(problems))
	for _, problem := range problems[:min(len(problems), maxLogged)] {
		logger.Error(nil, "Faulty configuration", "source", problem.Source, "metric", problem.Metric, "problem", problem.Message)
	}
}
