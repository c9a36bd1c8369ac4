package verdict

import (
	"maps"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// A clean audit stands for AuditLife, while the value has fallen by no more than auditFall of it.
const (
	AuditLife = time.Minute
	auditFall = 0.05
)

// NeedsAudit reports whether the case must be judged on an audited reading instead.
func (c Case) NeedsAudit() bool {
	if c.Reading.Audited || c.unusable() != nil {
		return false
	}
	return c.Doubted() || (!c.auditStands() && c.RestsOnAudit())
}

// RestsOnAudit reports whether load that is missing from the reading could do harm. It cannot while the
// value lowers no workload.
func (c Case) RestsOnAudit() bool {
	v := c.Judge()
	return v.Err != nil || c.mayLower(c.seenByHPA(v.Values).Number)
}

// AuditAge is how long ago the reading's query was last audited, if ever.
func (c Case) AuditAge() (age time.Duration, audited bool) {
	switch {
	case c.Reading.Audited:
		return c.Held, true
	case c.Reading.EarlierAudit != nil:
		return c.Age(c.Reading.EarlierAudit.AsOf), true
	}
	return 0, false
}

func (c Case) auditStands() bool {
	age, audited := c.AuditAge()
	return audited && age < AuditLife && c.sum(c.Reading.Series) >= (1-auditFall)*c.sum(c.Reading.EarlierAudit.Series)
}

// sum adds up the numbers that the case asks about.
func (c Case) sum(series []backends.Series) (total float64) {
	asked := make(map[string]bool, len(c.Objects))
	for _, object := range c.Objects {
		asked[object] = true
	}
	for _, s := range series {
		if s.Value > 0 && (c.Objects == nil || asked[s.Labels.Object(c.Definition.ObjectLabel)]) {
			total += s.Value
		}
	}
	return total
}

// Doubted reports whether the inputs speak against any number that the case asks about.
func (c Case) Doubted() (doubted bool) {
	c.eachTerm(func(t term) { doubted = doubted || t.failure != nil || len(t.doubts) > 0 })
	return doubted
}

// eachTerm folds the inputs for each object that the case asks about, or for the whole metric.
func (c Case) eachTerm(visit func(term)) {
	byObject := c.byObject()
	for _, object := range c.objects(byObject) {
		series := byObject[object]
		if c.Definition.ObjectLabel == "" {
			series = c.Reading.Series
		}
		t, _ := c.foldValue(series, object)
		visit(t)
	}
}

// CarryAudit gives a reading the audit of the previous one, if that has any. It fails, and changes
// nothing, if series have come or gone between the two.
func CarryAudit(earlier, reading *backends.Reading) (ok bool) {
	if len(earlier.Inputs) < len(reading.Inputs) || len(earlier.Series) != len(reading.Series) {
		return false
	}
	for i, now := range reading.Inputs {
		if !sameLive(now, earlier.Inputs[i]) || !sameLive(earlier.Inputs[i], now) {
			return false
		}
	}
	audit := earlier.EarlierAudit
	if earlier.Audited {
		audit = &backends.EarlierAudit{AsOf: earlier.AsOf, Series: earlier.Series}
	}
	if audit == nil {
		return true
	}
	// The inputs of recording rules come last, and only an audit has them.
	inputs := slices.Clone(earlier.Inputs)
	for i, now := range reading.Inputs {
		samples := maps.Clone(inputs[i].Samples)
		for object, s := range now.Samples {
			if s.Audit = samples[object].Audit; s.Live > 0 {
				samples[object] = s
			}
		}
		inputs[i].Samples = samples
	}
	reading.Inputs, reading.Diagnosis, reading.Warnings, reading.EarlierAudit = inputs, earlier.Diagnosis, earlier.Warnings, audit
	return true
}

// sameLive reports whether each object of a has as many live series in b.
func sameLive(a, b backends.Input) bool {
	for object, s := range a.Samples {
		if s.Live != b.Samples[object].Live {
			return false
		}
	}
	return true
}

// ToDiagnose lists what a backend must look into before an audited reading is judged: the value's
// inputs that are empty, and [backends.WholeQuery] if the result may be taken for 0 although none is.
func (c Case) ToDiagnose() []int {
	if c.unusable() != nil {
		return nil
	}
	if c.Reading.Periods != nil {
		return c.periodsToDiagnose()
	}
	var empty []int
	for _, i := range needed(c.Reading.Shape) {
		if in := c.Reading.Inputs[i]; isEmpty(in) && !in.Pinned && in.Diagnosis == nil && !slices.Contains(empty, i) {
			empty = append(empty, i)
		}
	}
	mayBeZero := c.Definition.ZeroOnEmpty || len(c.Reading.Series) > 0
	if len(empty) == 0 && len(c.Reading.Inputs) > 1 && mayBeZero && readsZero(c.Reading.Series) {
		return []int{backends.WholeQuery}
	}
	return empty
}
