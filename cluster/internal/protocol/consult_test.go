package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-limiter/weir/shard"
)

type heardAt struct {
	Link
	mono int64
}

func (l heardAt) LastHeard() int64 { return l.mono }

func TestACopyIsConsultedOnlyForASilentHolderAndAShortDeadline(t *testing.T) {
	consultAt := func(due, heard int64) int64 {
		f := forward{op: &shard.Op{ConsultAt: due}, started: 100, asked: &peer{Member: Member{Link: heardAt{mono: heard}}}}
		return f.consultAt()
	}
	assert.EqualValues(t, 110, consultAt(110, 0))
	assert.EqualValues(t, 109+consultAfterSilence, consultAt(110, 109), "a holder that sends is waited for")
	assert.EqualValues(t, 100+consultAfterSilence, consultAt(90, 0), "an idle link is no silent holder")
	assert.EqualValues(t, Idle, consultAt(0, 0))
}
