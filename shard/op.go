package shard

import (
	"slices"

	"github.com/weir-limiter/weir/algorithms"
)

// Action is what an operation does. Its values are part of the peer format.
type Action uint8

const (
	// Decide applies Mode to all charges as one: all spend, or none.
	Decide Action = iota
	// Undo takes back the charges of an earlier Decide, whose Epoch and verdicts it still carries.
	Undo
	// Claim marks Request as pending while a check that spans shards is decided.
	Claim
	// Settle stores Request's answer or, if that is empty, gives up the claim.
	Settle
	// Reset forgets all counters of Client.
	Reset
	// Block denies Client for a time.
	Block
	// Unblock lifts the blocks of Client.
	Unblock
	// Inspect judges the charges and reports on Client. It changes nothing.
	Inspect
	// Observe counts a check that spanned shards for Watches, by Passed and the verdicts that it carries.
	Observe
	// Import takes in Records.
	Import
	// Recover takes in Records of a Backup.
	Recover

	lastAction = iota - 1
)

// Outcome is how an operation ended. Its values are part of the peer format.
type Outcome uint8

const (
	// Unavailable says that no node decided.
	Unavailable Outcome = iota
	// Done says that the operation was applied.
	Done
	// Repeated says that Request was answered before. It then holds that answer.
	Repeated
	// Pending says that another caller is deciding Request.
	Pending
	// Full says that a Recover has met the memory cap.
	Full
	// Unreadable says that a Recover has met a record that it cannot read.
	Unreadable
)

// ConsultAtOnce is the ConsultAt of an operation whose holder was silent in its check's last round.
const ConsultAtOnce = -1

// Op is one step on one shard, and its result. Each Action names the parts that it uses.
type Op struct {
	Shard  ID
	Action Action
	Mode   algorithms.Mode
	// Alone says that a Decide is all of its check, and so needs no Observe.
	Alone bool
	// Passed is the verdict on the whole check, for an Observe.
	Passed  bool
	Charges []Charge
	Watches []Watch
	// Reservations are those of a reserve, of the peek before it and its Undo, or of a commit or a renew.
	Reservations []Reservation
	Request      Request
	Sending      Sending
	// ConsultAt, unless 0, is the asking node's monotonic time in milliseconds from
	// which a copy's answer is better than none. It is not encoded.
	ConsultAt int64
	Client    *ClientOp
	// Records are what another region sent for the shard, or what a backup has of it.
	Records []byte
	Result
}

// Result is how an operation ended, beside the verdicts in its charges.
type Result struct {
	Outcome Outcome
	// Epoch is the one that the operation was applied in.
	Epoch Epoch
	// AsOf is the age of the copy that decided, or 0 if the shard's holder did.
	AsOf int64
	// AnsweredBy is the boot id of the node that applied the operation. It is not encoded.
	AnsweredBy uint64
	// ByCopy says that the answer is that of Table.Consult, and cannot be undone. It is not encoded.
	ByCopy bool
	// BlockedUntil, unless 0, is the end of a block that denied a Decide, which
	// was BlockedFor milliseconds away.
	BlockedUntil, BlockedFor int64
}

// Request is a request id. Unless its Key is zero, it makes a check spend once.
type Request struct {
	Key Key
	// Claimant tells the retries of one Claim from the claims of others. It is positive.
	Claimant int64
	// Answer is remembered for a repeat. A Decide adds what AppendResult writes.
	Answer []byte
}

// ClientOp is the part of an operation that concerns a client as a whole.
type ClientOp struct {
	// Key is the client's Self.
	Key Key
	ID  string
	// At is the time of a Reset, Block or Unblock that first happened elsewhere;
	// such an operation may come twice, or out of order. If it is 0, the operation
	// happens now, and its result sets At.
	At int64
	// Until and Reason are a Block's.
	Until  int64
	Reason string
	// WithCosts asks an Inspect for what the first release lacks: the reservations, and the costs and WholeFrom of the usage.
	WithCosts bool
	// Report is the result of an Inspect.
	Report Report
}

// Charge is a cost on one counter, and its verdict.
type Charge struct {
	Key   Key
	Limit algorithms.Limit
	Cost  int64
	// Shadow charges never deny the operation.
	Shadow bool
	// Echo charges are judged but spend nothing, because another charge of the
	// operation spends on the same counter.
	Echo bool
	// Watched charges are the enforced ones of a policy that blocks anomalies.
	Watched bool
	// Regional charges are not told to other regions.
	Regional bool
	// Reservation, unless 0, counts from 1 among the operation's, and Unit is the index
	// among that one's Costs. The table then sets Cost.
	Reservation, Unit uint16
	Verdict           algorithms.Verdict
}

// Allowed says whether every charge but the shadows fitted, and no client is blocked.
func (op *Op) Allowed() bool {
	for i := range op.Charges {
		if c := &op.Charges[i]; !c.Verdict.Fits && !c.Shadow {
			return false
		}
	}
	return op.BlockedUntil == 0
}

// Costs says that in this mode the operation spends or gives back, unless it is denied.
func (op *Op) Costs(mode algorithms.Mode) bool {
	return mode != algorithms.Peek && slices.ContainsFunc(op.Charges, func(c Charge) bool { return c.Cost > 0 })
}

// OverLimit says that a limit has denied a charge.
func (op *Op) OverLimit() bool {
	return op.Action == Decide && op.Mode.Admits() && op.Outcome == Done && op.BlockedUntil == 0 && !op.Allowed()
}

// Durable says whether the operation may be acknowledged only once the
// secondary has its changes, so that no failover undoes it.
func (op *Op) Durable() bool { return op.timed() || op.Action == Import || op.Action == Recover }

// Hold is the authority under which a shard is changed.
type Hold struct {
	Epoch Epoch
	// Sinks are told of the changes. The table adds Disk by itself.
	Sinks Sinks
}

// Apply performs an operation and fills in its result. It reports whether
// applying it again could change a counter again.
func (t *Table) Apply(op *Op, hold Hold, now int64) (spent bool) {
	op.Outcome = Done
	switch op.Action {
	case Decide:
		op.Epoch = hold.Epoch
		if op.Reserves() {
			return t.applyToReservations(op, hold, now)
		}
		if op.Request.Key == (Key{}) {
			return t.decide(op, hold, now)
		}
		t.applyOnce(op, hold, now)
	case Undo:
		t.undo(op, hold, now)
		return true
	case Claim, Settle:
		t.applyOnce(op, hold, now)
	case Reset:
		op.Client.At = t.reset(op.Shard, op.Client.Key.Client, op.Client.At, hold.Sinks, now)
		return true
	case Block, Unblock:
		t.setBlock(op, hold, now)
	case Inspect:
		t.inspect(op, now)
	case Import:
		hold.Sinks &^= Regions // every region tells every other itself
		if _, err := t.absorb(op.Shard, op.Records, imported, hold, now); err != nil {
			op.Outcome = Unavailable
		}
	case Recover:
		op.Outcome = t.recover(op.Shard, op.Records, hold, now)
	case Observe:
		t.observe(op, op.Passed, hold, now)
		return true
	}
	return false
}
