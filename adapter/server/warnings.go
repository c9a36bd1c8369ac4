package server

import (
	"context"
	"slices"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/backends/message"
)

// The API server cuts every warning short once they pass 4,096 characters together.
const maxWarnings, maxWarning = 6, 680

// answer answers a request, and sends its cautions.
func (p Provider) answer(ctx context.Context, asked adapter.Request) adapter.Evaluation {
	answer := p.Engine.Answer(ctx, asked)
	warn(ctx, func() []caution.Caution { return p.Engine.Cautions(ctx, answer) })
	return answer
}

// warn sends the first cautions as HTTP warnings. The HPA controller has no use for them, so its polls
// do not pay for them.
func warn(ctx context.Context, list func() []caution.Caution) {
	if caller, known := request.UserFrom(ctx); known && slices.Contains(controllers, caller.GetName()) {
		return
	}
	cautions := list()
	for _, caution := range cautions[:min(maxWarnings, len(cautions))] {
		warning.AddWarning(ctx, "", message.Clip(caution.String(), maxWarning))
	}
}
