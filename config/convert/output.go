package convert

import (
	"bytes"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	jsonyaml "sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

// document is a configuration, with the sections of prometheus-adapter that stay as they are.
type document struct {
	config.Document `yaml:",inline"`
	Rules           []*yaml.Node `yaml:"rules,omitempty"`
	ExternalRules   []*yaml.Node `yaml:"externalRules,omitempty"`
	ResourceRules   *yaml.Node   `yaml:"resourceRules,omitempty"`
}

// printedHPA is an HPA as people write it: without a status, or what the API server adds.
type printedHPA struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta                         `json:"metadata"`
	Spec            autoscalingv2.HorizontalPodAutoscalerSpec `json:"spec"`

	incomplete bool
}

func (c *converter) addHPA(it *item, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if slices.ContainsFunc(c.hpas, func(h printedHPA) bool { return h.Metadata.Namespace == it.Namespace && h.Metadata.Name == hpa.Name }) {
		it.Lose("there already is an HPA named %q; rename one (no HPA is printed)", hpa.Name)
		return
	}
	c.hpas = append(c.hpas, printedHPA{
		TypeMeta:   metav1.TypeMeta{APIVersion: autoscalingv2.SchemeGroupVersion.String(), Kind: manifest.HPAKind},
		Metadata:   metav1.ObjectMeta{Namespace: it.Namespace, Name: hpa.Name, Labels: hpa.Labels, Annotations: hpa.Annotations},
		Spec:       hpa.Spec,
		incomplete: slices.ContainsFunc(it.remarks, func(r Remark) bool { return r.Lost }),
	})
}

// Counts tells how many metrics the configuration has, how many of prometheus-adapter's rules it
// keeps, and how many things are not carried over.
func (r *Result) Counts() (metrics, rules, lost int) {
	for _, remark := range r.Remarks {
		if remark.Lost {
			lost++
		}
	}
	rules = len(r.document.Rules) + len(r.document.ExternalRules)
	if r.document.ResourceRules != nil {
		rules += 2 // One is for CPU, and one for memory.
	}
	return len(r.document.Metrics), rules, lost
}

// Config returns the configuration as YAML.
func (r *Result) Config() ([]byte, error) { return strictyaml.Encode(r.document) }

// Values returns the values for Plumbline's chart as YAML, with the configuration in them.
func (r *Result) Values() ([]byte, error) { return strictyaml.Encode(r.values) }

// HPAs returns a YAML document for each HPA, each after a line of dashes.
func (r *Result) HPAs() ([]byte, error) {
	var all bytes.Buffer
	for _, hpa := range r.hpas {
		text, err := jsonyaml.Marshal(hpa)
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
