package verdict

import "github.com/plumbline/plumbline/backends"

// This file is temporary: it goes once CloudWatch reports Inputs.

func (c Case) judgeFinding(f backends.Finding, object string) ([]Value, *backends.Error) {
	failure := diagnosed(f).asError()
	switch f.Cause {
	case backends.Lapsed, backends.Quiet:
		failure.Reason = backends.Stale
	case backends.Incomplete:
		failure.Reason = backends.PartialResult
	}
	if !f.Cause.MayBeIdle() || (f.Cause == backends.Lapsed && !c.Definition.ZeroOnEmpty) {
		return nil, failure
	}
	return c.judgeEmpty(term{empty: failure}, c.prove(object), object)
}

func (c Case) findingProof(object string) proof {
	p := c.Reading.Proof
	at, covered := p.Time, true
	if object != "" && p.Objects != nil {
		at, covered = p.Objects[object]
	}
	switch {
	case !p.Holds:
		return proof{failed: p.Seen}
	case !covered:
		return proof{failed: "it returned nothing for this object"}
	case !c.fresh(at):
		return proof{failed: "its samples are older than maxAge"}
	}
	return proof{at: at}
}
