package actor

import "context"

// Save waits until the changes so far are on the disk, if there is one and it
// works, or until ctx ends.
func (p *Pool[M]) Save(ctx context.Context) {
	if p.saver == nil {
		return
	}
	saved := make(chan struct{})
	select {
	case p.saver.hurry <- saved:
	case <-ctx.Done():
	}
	select {
	case <-saved:
	case <-ctx.Done():
	}
}
