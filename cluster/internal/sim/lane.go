package sim

// lane stands for a goroutine with a mailbox. It keeps its order, falls behind
// the others at random, and stands still while its node is frozen.
type lane struct {
	node         *node
	queue, spare []func()
	scheduled    bool
	// then follows each run of the mailbox.
	then func()
}

func (l *lane) post(f func()) {
	l.queue = append(l.queue, f)
	l.schedule()
}

func (l *lane) schedule() {
	if l.scheduled || l.node.frozen || len(l.queue) == 0 {
		return
	}
	w, wait := l.node.world, int64(0)
	if w.chance(0.1) {
		wait = w.between(1, w.maxDelay/2+1)
	}
	l.scheduled = true
	w.after(wait, l.run)
}

func (l *lane) run() {
	if l.scheduled = false; l.node.frozen || l.node.dead {
		return
	}
	queue := l.queue
	l.queue = l.spare[:0]
	for _, f := range queue {
		f()
	}
	l.spare = queue
	if l.then != nil {
		l.then()
	}
}
