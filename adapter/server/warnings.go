package server

import (
	"context"
	"slices"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends/message"
)

// The API server cuts every warning short once they pass 4,096 characters together.
const maxWarnings, maxWarning = 6, 680

// answer answers a request, and sends its cautions as HTTP warnings. The HPA controller discards
// those, so its polls do not pay for them.
func (p Provider) answer(ctx context.Context, asked adapter.Request) adapter.Evaluation {
	answer := p.Engine.Answer(ctx, asked)
	if caller, known := request.UserFrom(ctx); known && slices.Contains(controllers, caller.GetName()) {
		return answer
	}
	cautions := p.Engine.Cautions(ctx, answer)
	for _, caution := range cautions[:min(maxWarnings, len(cautions))] {
		warning.AddWarning(ctx, "", message.Clip(caution.String(), maxWarning))
	}
	return answer
}
