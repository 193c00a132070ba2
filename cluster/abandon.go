package cluster

import "context"

// abandon takes the checks of a caller that has given up through their remaining
// rounds. One that stopped half-way would keep charges that it has to undo, and
// leave its request id claimed but unanswered, so that a retry would spend again.
// Each round ends within a second, and at once on a closed node.
func (w *workspace) abandon(answers []Answer) {
	own, needed := make([]Answer, len(answers)), false
	for i := range answers {
		own[i].Err = answers[i].Err
		needed = needed || own[i].Err == nil && w.plans[i].txn.MayTakeRounds()
	}
	if !needed {
		return
	}
	go func() {
		<-w.done
		w.endRound()
		_ = w.runRounds(context.Background(), own) // Only a context can make it fail.
	}()
}
