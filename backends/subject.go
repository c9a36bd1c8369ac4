package backends

// Subject is a [Query] that can tell, from its text alone, how its value relates to a workload. Both
// methods answer false unless the text makes it plain.
type Subject interface {
	// PerReplica reports whether the value is already divided by a number of pods or targets.
	PerReplica() bool
	// ReportedBy reports whether all its data comes from the pods of the workload with this name.
	ReportedBy(workload string) bool
}
