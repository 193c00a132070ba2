package protocol

// round asks every member whether it is drained, before a take.
//
// One set of answers is not enough. B may say that it is drained just before a
// marker reaches it, sent under another view by A, who says so just after. So
// the question is put twice. If no member's view changed in between, all such
// markers had been confirmed before the second answers, which cover them.
// Each question is new, so an old answer cannot match when a view comes back.
type round struct {
	// asked counts all questions ever. question is the open one, or 0.
	asked, question uint64
	// poll is the one in which this node's own workers answer.
	poll uint64
	// versions is the sum of the members' versions in the answers before, or 0.
	// Versions only grow, so an equal sum means that each is equal.
	versions uint64
}

// tendRound reports whether the workers may take their shards.
func (c *Coordinator) tendRound() (take bool) {
	r := &c.round
	needed := c.workers.Wanting || !c.ready || c.leaving && !c.left
	if c.hash == 0 || !needed {
		*r = round{asked: r.asked}
		return false
	}
	if r.question == 0 {
		c.ask(0)
		return false
	}
	if !c.workers.Drained || c.workers.Poll < r.poll {
		return false
	}
	versions := c.version
	for m := range c.members {
		if !c.agrees(m) || m.status.echo != r.question {
			return false
		}
		versions += m.status.version
	}
	if versions != r.versions {
		c.ask(versions)
		return false
	}
	*r = round{asked: r.asked}
	c.ready, c.left = true, c.leaving
	return true
}

func (c *Coordinator) ask(versions uint64) {
	asked := c.round.asked + 1
	c.round, c.polling = round{asked: asked, question: asked, poll: c.poll + 1, versions: versions}, true
}
