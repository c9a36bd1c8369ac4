package debug

import (
	"cmp"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/config"
)

// configState is the state of the configuration and of its backends.
type configState struct {
	// Error is set while some source cannot be loaded, and its last good content stays in force.
	Error    string                `json:"error,omitempty"`
	Sources  []config.SourceStatus `json:"sources"`
	Backends []backendState        `json:"backends"`
}

// backendState is the state of one backend.
type backendState struct {
	Name        string           `json:"name"`
	Kind        string           `json:"kind"`
	Address     string           `json:"address,omitempty"`
	Problems    []config.Problem `json:"problems,omitempty"`
	LastSuccess time.Time        `json:"lastSuccess,omitzero"`
	LastFailure time.Time        `json:"lastFailure,omitzero"`
	// Message is that of the last failure.
	Message string `json:"message,omitempty"`
}

func configOf(engine *adapter.Engine) configState {
	state := configState{Sources: engine.Store().Status(), Backends: []backendState{}}
	for _, source := range state.Sources {
		state.Error = cmp.Or(state.Error, source.Error)
	}
	for _, b := range engine.Store().Catalog().Backends() {
		health := engine.Health(b)
		backend := backendState{Name: b.Name, Kind: b.Kind, Problems: b.Problems, LastSuccess: health.LastSuccess, LastFailure: health.LastFailure}
		if len(b.Problems) == 0 {
			backend.Address = b.Settings.Address()
		}
		if health.Err != nil {
			backend.Message = health.Err.Error()
		}
		state.Backends = append(state.Backends, backend)
	}
	return state
}
