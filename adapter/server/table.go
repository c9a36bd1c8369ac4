package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/metrics/pkg/apis/metrics"
)

var usageColumns = []metav1.TableColumnDefinition{
	{Name: "Name", Type: "string", Format: "name"},
	{Name: "CPU", Type: "string", Description: "Cores in use."},
	{Name: "Memory", Type: "string", Description: "Bytes in the working set."},
	{Name: "Window", Type: "string", Description: "The time within which CPU was measured."},
}

// ConvertToTable gives the columns of "kubectl get podmetrics" and "kubectl get nodemetrics".
func (usageStorage) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	rows, err := table.MetaToTableRow(object, func(item runtime.Object, _ metav1.Object, name, _ string) ([]any, error) {
		var parts []corev1.ResourceList
		var window metav1.Duration
		switch m := item.(type) {
		case *metrics.NodeMetrics:
			parts, window = append(parts, m.Usage), m.Window
		case *metrics.PodMetrics:
			for _, container := range m.Containers {
				parts, window = append(parts, container.Usage), m.Window
			}
		}
		var cpu, memory resource.Quantity
		for _, part := range parts {
			cpu.Add(*part.Cpu())
			memory.Add(*part.Memory())
		}
		return []any{name, cpu.String(), memory.String(), window.Duration.String()}, nil
	})
	return &metav1.Table{ColumnDefinitions: usageColumns, Rows: rows}, err
}
