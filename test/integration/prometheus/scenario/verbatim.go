package scenario

func verbatimCases() []Case {
	const fresh = `time() - timestamp(§x) < 120`
	cases := []Case{
		{Name: "without a guard, old data is served", Data: data(gauge(`§x`, 5).stopped(quiet)),
			Query: `sum(last_over_time(§x[10m]))`, Want: "5"},
		{Name: "a guard passes fresh data", Data: data(gauge(`§x`, 5)), Query: `sum(§x)`, ValidIf: fresh, Want: "5"},
		{Name: "and stops old data", Data: data(gauge(`§x`, 5).stopped(quiet)), Query: `sum(§x)`, ValidIf: fresh, Want: "GuardFailed"},
		{Name: "a scalar is a number", Query: `6 * 7`, Want: "42"},
		{Name: "empty is an error", Query: `sum(§x)`, Want: "NoData", Hides: "match series"},
		{Name: "unless zeroIf proves a zero", Data: data(gauge(`§up`, 1)), Query: `sum(§x)`, ZeroIf: `§up == 1`, Want: "0"},
		{Name: "which a target that is down does not", Data: data(gauge(`§up`, 0)), Query: `sum(§x)`, ZeroIf: `§up == 1`, Want: "NoData", Says: "proof failed"},
		{Name: "zeroIf: always", Query: `sum(§x)`, ZeroIf: "always", Want: "0"},
		{Name: "pods get their own value, a proved zero, or none", Pods: []string{"a", "b", "c"},
			Data:  data(gauge(`§x{namespace="shop",pod="a"}`, 5), gauge(`§x{namespace="bank",pod="c"}`, 9), gauge(`§up{pod="b"}`, 1)),
			Query: `§x{namespace="<<namespace>>"}`, ZeroIf: `§up == 1`, Want: "a=5 b=0 c=NoData"},
		{Name: "a negative value is still refused", Query: `vector(-1)`, Want: "OutOfRange"},
		{Name: "a slip is the server's to find", Query: `sum(§x`, Want: "BadQuery"},
		{Name: "in a guard too", Query: `vector(1)`, ValidIf: `sum(§x`, Want: "BadQuery", Says: "the call for validIf"},
	}
	for i := range cases {
		cases[i].Name, cases[i].Verbatim = "verbatim: "+cases[i].Name, true
	}
	return cases
}
