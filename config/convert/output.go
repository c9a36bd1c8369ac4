package convert

import (
	"bytes"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// manifest is an HPA as people write it: without a status, or what the API server adds.
type manifest struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta                         `json:"metadata"`
	Spec            autoscalingv2.HorizontalPodAutoscalerSpec `json:"spec"`

	incomplete bool
}

func (c *converter) addHPA(it *item, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if slices.ContainsFunc(c.hpas, func(m manifest) bool { return m.Metadata.Namespace == it.namespace && m.Metadata.Name == hpa.Name }) {
		it.lose("there already is an HPA named %q; rename one (no HPA is printed)", hpa.Name)
		return
	}
	c.hpas = append(c.hpas, manifest{
		TypeMeta:   metav1.TypeMeta{APIVersion: autoscalingv2.SchemeGroupVersion.String(), Kind: hpaKind.Kind},
		Metadata:   metav1.ObjectMeta{Namespace: it.namespace, Name: hpa.Name, Labels: hpa.Labels, Annotations: hpa.Annotations},
		Spec:       hpa.Spec,
		incomplete: slices.ContainsFunc(it.remarks, func(r Remark) bool { return r.Lost }),
	})
}

// Config returns the configuration as YAML.
func (r *Result) Config() ([]byte, error) { return strictyaml.Encode(r.Document) }

// HPAs returns a YAML document for each HPA, each after a line of dashes.
func (r *Result) HPAs() ([]byte, error) {
	var all bytes.Buffer
	for _, hpa := range r.hpas {
		text, err := yaml.Marshal(hpa)
		if err != nil {
			return nil, fmt.Errorf("writing HPA %q: %w", hpa.Metadata.Name, err)
		}
		all.WriteString("---\n")
		if hpa.incomplete {
			all.WriteString("# Part of the original is not carried over; plumbline convert has said which.\n")
		}
		all.Write(text)
	}
	return all.Bytes(), nil
}
