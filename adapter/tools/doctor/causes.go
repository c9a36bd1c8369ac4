package doctor

import (
	"cmp"
	"slices"
)

// cause is a finding that several HPAs have in common. Its Metric is empty.
type cause struct {
	finding
	// HPAs read "namespace/name".
	HPAs []string `json:"hpas"`
}

func (f finding) hasCause(c cause) bool {
	return f.shared && f.Code == c.Code && f.Message == c.Message
}

// sharedCauses returns the causes that affect more than one HPA: problems first, then by how many.
func sharedCauses(diagnoses []diagnosis) []cause {
	causes := []cause{}
	type key struct {
		code    code
		message string
	}
	position := map[key]int{}
	for _, d := range diagnoses {
		for _, f := range d.Findings {
			if !f.shared {
				continue
			}
			k := key{f.Code, f.Message}
			if _, seen := position[k]; !seen {
				position[k], f.Metric = len(causes), ""
				causes = append(causes, cause{finding: f})
			}
			c := &causes[position[k]]
			c.HPAs = slices.Compact(append(c.HPAs, d.id()))
			if f.LastSeen.After(c.LastSeen) {
				c.LastSeen = f.LastSeen
			}
		}
	}
	causes = slices.DeleteFunc(causes, func(c cause) bool { return len(c.HPAs) == 1 })
	slices.SortStableFunc(causes, func(a, b cause) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(len(b.HPAs), len(a.HPAs)))
	})
	return causes
}
