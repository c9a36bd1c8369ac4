package promtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
)

type point struct {
	at        int64
	value     float64
	histogram *histogram.FloatHistogram
}

// store is a TSDB head that also takes samples out of order, by building itself anew.
type store struct {
	mu   sync.RWMutex
	head *tsdb.Head // nil once closed
	dir  string
}

func newStore() (*store, error) {
	s := &store{}
	return s, s.open()
}

func (s *store) open() error {
	dir, err := os.MkdirTemp("", "promtest")
	if err != nil {
		return err
	}
	opts := tsdb.DefaultHeadOptions()
	opts.ChunkDirRoot = dir
	opts.ChunkRange = (10 * 365 * 24 * time.Hour).Milliseconds() // half of it is the oldest age accepted
	opts.ChunkWriteBufferSize = chunks.MinWriteBufferSize
	opts.ChunkWriteQueueSize = 0
	opts.StripeSize = 256
	head, err := tsdb.NewHead(nil, nil, nil, nil, opts, nil)
	if err == nil {
		err = head.Init(math.MinInt64)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	s.head, s.dir = head, dir
	return nil
}

func (s *store) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discard()
}

func (s *store) discard() {
	if s.head != nil {
		_ = s.head.Close()
		_ = os.RemoveAll(s.dir)
		s.head = nil
	}
}

// read lends the storage to use, and holds back writes meanwhile.
func (s *store) read(use func(storage.Queryable) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.head == nil {
		return errors.New("the storage is closed")
	}
	return use(storage.QueryableFunc(s.querier))
}

func (s *store) querier(from, to int64) (storage.Querier, error) {
	return tsdb.NewBlockQuerier(tsdb.NewRangeHead(s.head, from, to), from, to)
}

func (s *store) write(series labels.Labels, points []point) {
	if len(points) == 0 {
		return
	}
	slices.SortStableFunc(points, byTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.head == nil {
		return
	}
	err := s.append(series, points)
	if errors.Is(err, storage.ErrOutOfOrderSample) || errors.Is(err, storage.ErrDuplicateSampleForTimestamp) {
		err = s.rebuild(series, points)
	}
	if err != nil {
		panic(fmt.Sprintf("promtest: writing %s: %v", series, err))
	}
}

func byTime(a, b point) int { return cmp.Compare(a.at, b.at) }

func (s *store) append(series labels.Labels, points []point) error {
	appender := s.head.Appender(context.Background())
	var ref storage.SeriesRef
	var err error
	for _, p := range points {
		if p.histogram != nil {
			ref, err = appender.AppendHistogram(ref, series, p.at, nil, p.histogram)
		} else {
			ref, err = appender.Append(ref, series, p.at, p.value)
		}
		if err != nil {
			return errors.Join(err, appender.Rollback())
		}
	}
	return appender.Commit()
}

// rebuild copies everything into a new head, with points in place of what series had at their time.
func (s *store) rebuild(series labels.Labels, points []point) error {
	old := &store{head: s.head, dir: s.dir}
	defer old.discard()
	if err := s.open(); err != nil {
		return err
	}
	querier, err := old.querier(math.MinInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	defer querier.Close()
	all := querier.Select(context.Background(), false, nil, labels.MustNewMatcher(labels.MatchEqual, "", ""))
	for all.Next() {
		kept := readPoints(all.At())
		if labels.Equal(all.At().Labels(), series) {
			kept = slices.DeleteFunc(kept, func(p point) bool { return points[0].at <= p.at && p.at <= points[len(points)-1].at })
			kept = append(kept, points...)
			slices.SortStableFunc(kept, byTime)
		}
		if err := s.append(all.At().Labels(), kept); err != nil {
			return err
		}
	}
	return all.Err()
}

func readPoints(series storage.Series) []point {
	var points []point
	samples := series.Iterator(nil)
	for kind := samples.Next(); kind != chunkenc.ValNone; kind = samples.Next() {
		var p point
		if kind == chunkenc.ValFloat {
			p.at, p.value = samples.At()
		} else {
			p.at, p.histogram = samples.AtFloatHistogram(nil)
		}
		points = append(points, p)
	}
	return points
}
