package backends

// Node is an expression, reduced to what decides how far its value can be trusted.
type Node struct {
	Op   Op
	Args []Node
	// Input is the index in Reading.Inputs that a Select reads.
	Input int
	// Zero is true for a Constant that is 0.
	Zero bool
	// Exclusive is true for an Or whose sides have the same labels, so that only one gives the value.
	Exclusive bool
}

// Op is a kind of operator.
type Op int

// The kinds of operator. Those from Add on have two arguments.
const (
	// Dated is a result in which each series has its own time. It has no arguments.
	Dated Op = iota
	// Opaque is a query that was sent without probes, so its result is dated at the fetch. It has no
	// arguments.
	Opaque
	// Constant reads no data.
	Constant
	// Select reads one input.
	Select
	// Apply is a function or an aggregation. It is empty if any of its arguments is.
	Apply
	// Lacks has a value only while its one argument is empty.
	Lacks

	Add
	Subtract
	Multiply
	Divide
	// Join gives each series on its left labels or a factor that it looks up on its right.
	Join
	// Filter keeps those series on its left that match or compare with its right.
	Filter
	// Unless keeps those series on its left that have no match on its right.
	Unless
	// Or adds to its left the series that only its right has.
	Or
)
