package adapter

import (
	"context"
	"fmt"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/teams"
)

// Cautions lists what the caller of a request should know beside its answer, the gravest first.
func (e *Engine) Cautions(ctx context.Context, v Evaluation) []caution.Caution {
	var cautions []caution.Caution
	if v.Incomplete && v.AtLeast() {
		cautions = append(cautions, caution.Caution{Kind: caution.AtLeast, Seen: v.Doubts[0].Seen, Fix: v.Doubts[0].Fix})
	}
	readers, _ := e.Readers(ctx, v) // Without them, the other cautions still hold.
	for _, reader := range readers {
		cautions = append(cautions, caution.Misuses(v.Request.Metric, v.Query, reader)...)
	}
	if problems := teams.Problems(e.store.Catalog(), v.Request.Namespace); len(problems) > 0 {
		seen := problems[0].String()
		if len(problems) > 1 {
			seen += fmt.Sprintf(" (and %d more)", len(problems)-1)
		}
		cautions = append(cautions, caution.Caution{Kind: caution.ConfigMapFaulty, Seen: seen,
			Fix: "correct the ConfigMap before an adapter restarts; plumbline check lists all its mistakes"})
	}
	for _, warning := range v.Advice() {
		cautions = append(cautions, caution.Caution{Kind: caution.LikelyMistake, Seen: warning})
	}
	if v.Err == nil {
		for _, omission := range v.Omitted {
			cautions = append(cautions, caution.Caution{Kind: caution.LeftOut, Seen: omission.Object + ": " + omission.Err.Seen, Fix: omission.Err.Fix})
		}
	}
	return cautions
}

// Misuses lists what cannot be meant in the way that an HPA reads a metric, and returns the metric's
// definition, or nil if it has none. It asks no backend.
func (e *Engine) Misuses(ctx context.Context, question autoscaler.Question, reader autoscaler.Reader) (*config.Definition, []caution.Caution) {
	v := e.findQuestion(ctx, question)
	if v.Definition == nil {
		return nil, nil
	}
	query, _ := e.resolve(ctx, v.Definition, v.Request) // Without one, the metric's name is judged.
	return v.Definition, caution.Misuses(v.Definition.Name, query, reader)
}
