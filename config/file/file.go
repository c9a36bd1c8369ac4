// Package file loads the administrator's configuration file, and follows its changes.
package file

import (
	"fmt"
	"path/filepath"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/manifest"
)

// Source is one configuration file. In the store, it goes by its path.
type Source struct {
	path    string
	store   *config.Store
	foreign Format
	// team may be nil.
	team *TeamCheck

	mu sync.Mutex
	// tried is the last version that was loaded, well or not.
	tried version
	// accept is nil unless Require was called.
	accept func([]*config.Backend) error
}

// Section is a top-level key in another adapter's format.
type Section struct {
	// Origin names the file, for config.Place and config.ProblemsIn.
	Origin string
	Key    string
	// Line is that of the key.
	Line int
	// Node is the key's value, for strictyaml.Decode. Its lines are the file's.
	Node *yaml.Node
}

// Option changes a Source.
type Option func(*Source)

// Format is another adapter's, which may stand in a file beside the native one.
type Format struct {
	// Keys are its top-level keys.
	Keys []string
	// Extract sees the file's objects before anything else reads them.
	Extract func([]manifest.Object) Found
	// Receive gets the sections on each load that succeeds, or none once they are gone. It runs within
	// a Store.Batch: whatever it sets takes effect together with the file's native content.
	Receive func([]Section)
	// InForce is called once that has happened.
	InForce func()
}

// With lets the file hold another format.
func With(format Format) Option { return func(s *Source) { s.foreign = format } }

// Found is what another adapter's objects, such as the values of its chart, add to a file.
type Found struct {
	// Any is true if there is such an object. Others are the rest, which are read as usual.
	Any    bool
	Others []manifest.Object
	// Sections go to Receive, as if they stood in the file.
	Sections []Section
	Content  config.Content
}

// New returns a source that the store awaits. It reads nothing yet.
func New(path string, store *config.Store, options ...Option) *Source {
	s := &Source{path: path, store: store, foreign: Format{
		Extract: func(objects []manifest.Object) Found { return Found{Others: objects} },
		Receive: func([]Section) {}, InForce: func() {},
	}}
	for _, option := range options {
		option(s)
	}
	store.Await(path)
	return s
}

// Require makes each later load fail if accept refuses the backends that it would put in force.
func (s *Source) Require(accept func([]*config.Backend) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accept = accept
}

// Load puts the file in force. It fails only if the file cannot be read as a whole, and then leaves
// the catalog as it was. A mistake in the text is a config.Unreadable.
func (s *Source) Load() error { return s.load(read(s.path)) }

// LoadBytes is Load for a file that holds data.
func (s *Source) LoadBytes(data []byte) error { return s.load(snapshot{data: data}) }

func (s *Source) load(file snapshot) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tried = file.version()
	err := file.err
	if err == nil {
		err = s.deliver(file.data)
	}
	if err != nil {
		s.store.Fail(s.path, err)
	}
	return err
}

func (s *Source) deliver(data []byte) error {
	dir, err := filepath.Abs(filepath.Dir(s.path))
	if err != nil {
		return fmt.Errorf("finding the configuration's folder: %w", err)
	}
	r := reader{foreign: s.foreign}
	if s.team != nil {
		r.namespace = s.team.Namespace
	}
	if unreadable := r.read(s.path, data); unreadable != nil {
		return unreadable
	}
	for i := range r.content.Backends {
		r.content.Backends[i].Spec.SetDirectory(dir)
	}
	if s.team != nil && len(r.sections) == 0 {
		if err := s.team.assumeBackends(&r.content); err != nil {
			return err
		}
	}
	if s.accept != nil {
		if err := s.accept(s.store.Catalog().BackendsWith(s.path, "", r.content)); err != nil {
			return err
		}
	}
	s.store.Batch(func() {
		s.store.Set(s.path, "", r.content)
		s.foreign.Receive(r.sections)
	})
	s.foreign.InForce()
	return nil
}
