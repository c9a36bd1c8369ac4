package teams

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

const (
	component = "plumbline"
	// maxEventBytes is what the events API allows a note.
	maxEventBytes = 1024
	eventTimeout  = 10 * time.Second
	eventRetries  = 8
)

// Report implements kubesource.Namespace. It warns each ConfigMap whose problems, or whose faulty
// data, have changed.
func (t *team) Report(logger klog.Logger, catalog *config.Catalog) {
	for part, cm := range t.known {
		problems := catalog.ProblemsOf(sourceName, part)
		if len(problems) == 0 {
			cm.reported = ""
			continue
		}
		text := summarize(problems)
		if digest := strictyaml.Digest(cm.Value.uid, cm.Version, text); digest != cm.reported {
			cm.reported = digest
			logger.Error(nil, "Faulty team ConfigMap", "configMap", part, "problems", text)
			object := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: t.namespace, Name: cm.Name, UID: cm.Value.uid}
			t.events.queue.Add(warning{object, digest, text})
		}
	}
}

// Problems returns the mistakes in the ConfigMaps of a namespace.
func Problems(catalog *config.Catalog, namespace string) []config.Problem {
	return catalog.ProblemsOfNamespace(sourceName, namespace)
}

// summarize lists as many problems as an Event holds.
func summarize(problems []config.Problem) string {
	const room = maxEventBytes - len(" | and 1000000 more")
	var summary strings.Builder
	for i, problem := range problems {
		text := problem.String()
		if problem.Metric != "" {
			text = fmt.Sprintf("%s: metric %q: %s", problem.Source, message.Clip(problem.Metric, 80), problem.Message)
		}
		if i > 0 {
			summary.WriteString(" | ")
			if summary.Len()+len(text) > room {
				fmt.Fprintf(&summary, "and %d more", len(problems)-i)
				break
			}
		}
		summary.WriteString(message.Clip(text, room))
	}
	return summary.String()
}

type warning struct {
	object          corev1.ObjectReference
	digest, message string
}

// reporter writes Events in the background, so that a slow API server delays no metric.
//
// An Event is named by its content. Every replica, and each after a restart, so writes the same one,
// where client-go's recorder would add one for each.
type reporter struct {
	client kubernetes.Interface
	queue  workqueue.TypedRateLimitingInterface[warning]
}

func newReporter(client kubernetes.Interface) *reporter {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[warning](time.Second, time.Minute)
	return &reporter{client, workqueue.NewTypedRateLimitingQueue(backoff)}
}

func (r *reporter) run(ctx context.Context) {
	context.AfterFunc(ctx, r.queue.ShutDown)
	for {
		w, closed := r.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		switch err := r.write(ctx, w); {
		case err == nil || apierrors.IsAlreadyExists(err):
			r.queue.Forget(w)
		case r.queue.NumRequeues(w) < eventRetries: // Even a refusal may pass, as the API server starts.
			r.queue.AddRateLimited(w)
		default:
			r.queue.Forget(w)
			klog.FromContext(ctx).Error(err, "Cannot write an Event", "configMap", klog.KRef(w.object.Namespace, w.object.Name))
		}
		r.queue.Done(w)
	}
}

func (r *reporter) write(ctx context.Context, w warning) error {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	now := metav1.Now()
	_, err := r.client.CoreV1().Events(w.object.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: w.object.Namespace, Name: component + "." + w.digest},
		InvolvedObject:      w.object,
		Type:                corev1.EventTypeWarning,
		Reason:              string(backends.InvalidConfig),
		Message:             w.message,
		Source:              corev1.EventSource{Component: component},
		ReportingController: component,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Count:               1,
	}, metav1.CreateOptions{})
	return err
}
