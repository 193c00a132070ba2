package shard

import (
	"encoding/binary"
	"math"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
)

// AnomalyModel names the model: the share of a client's recent requests that
// its own limits denied.
const AnomalyModel = "denied_share"

const (
	// The score counts once a client has recently sent more than floorRequests
	// requests, and floorFactor times the cost of the limit that denies it.
	floorRequests = 20
	floorFactor   = 3
	// A request's weight falls by a factor of e in one horizon, which is the
	// policy's shortest window within these bounds, in milliseconds.
	minHorizon = 10_000
	maxHorizon = dayMs
	// keptHorizons is when a score has faded to under a hundredth, and is forgotten.
	keptHorizons = 5
	// maxAnomalies bounds those that wait to be taken. Further ones are counted.
	maxAnomalies = 1024
)

// recent is a client's requests, each weighted by its age.
type recent struct{ requests, denied, cost float64 }

// Anomaly is a client that the model blocked, or that a merge found over its limit.
type Anomaly struct {
	Shard            ID
	ClientID, Policy string
	At               int64
	Score            float64
	// BlockedUntil is 0 after a merge, which is not the client's doing.
	BlockedUntil int64
	// Excess is how far past Limit two copies had admitted together, after a merge.
	Excess, Limit int64
}

// TakeAnomalies returns those found since the last call, oldest first.
func (t *Table) TakeAnomalies() []Anomaly {
	found := t.anomalies
	t.anomalies = nil
	return found
}

func (t *Table) report(a Anomaly) {
	if t.stats.Anomalies++; len(t.anomalies) < maxAnomalies {
		t.anomalies = append(t.anomalies, a)
	} else {
		t.stats.AnomaliesDropped++
	}
}

// sample is what one check says about one client.
type sample struct {
	horizon, cost int64
	denied        bool
	// limit is the smallest of those that denied.
	limit int64
}

func sampleOf(op *Op, client uint64) sample {
	s := sample{horizon: maxHorizon, limit: algorithms.MaxAmount}
	for i := range op.Charges {
		c := &op.Charges[i]
		if !c.Watched || c.Key.Client != client {
			continue
		}
		s.horizon, s.cost = min(s.horizon, horizonOf(c.Limit)), max(s.cost, c.Cost)
		if !c.Verdict.Fits {
			s.denied, s.limit = true, min(s.limit, c.Limit.Max)
		}
	}
	return s
}

func horizonOf(l algorithms.Limit) int64 {
	span := float64(l.Window)
	if l.Algorithm == algorithms.TokenBucket {
		span *= float64(l.Max) / float64(l.Refill)
	} else if l.Window < 0 { // a week or a month
		return maxHorizon
	}
	return int64(min(max(span, minHorizon), maxHorizon))
}

func (t *Table) score(op *Op, w *Watch, hold Hold, now int64) {
	client := w.Client.Client
	i := t.openNote(op.Shard, Key{client, scoreItem}, kindScore, w.ClientID, op.Charges, now)
	if i == absent {
		return
	}
	p := t.partition(op.Shard)
	r, s := p.at(i), sampleOf(op, client)
	n := t.noteOf(r)
	n.recent.add(s, now-r.at)
	n.setText(w.Policy)
	if r.at = max(r.at, now); p.tombstones > 0 { // or a copy of the reset would void it
		resetAt, _ := t.resetAt(p, r.key)
		r.at = max(r.at, resetAt+1)
	}
	n.keepUntil = now + keptHorizons*s.horizon
	t.saveNote(op.Shard, i, hold.Sinks, wholeLog)

	score := n.recent.share()
	if !s.denied || score <= w.Threshold || n.recent.requests <= floorRequests || n.recent.cost <= floorFactor*float64(s.limit) {
		return
	}
	block := incoming{
		record: record{key: Key{client, anomalyBlockItem}, at: now, used: min(now+w.BlockFor, maxTime)},
		note:   incomingNote{clientID: w.ClientID, text: w.Policy},
	}
	if last := t.lookUp(op.Shard, client, anomalyBlockItem, kindBlock); last != nil {
		block.at = max(now, last.at+1)
	}
	if t.storeBlock(op.Shard, &block, hold.Sinks, now) {
		t.report(Anomaly{Shard: op.Shard, ClientID: n.clientID, Policy: n.text, At: now, Score: score, BlockedUntil: block.used})
		t.clearScore(op.Shard, client, hold.Sinks, now)
	}
}

func (t *Table) clearScore(id ID, client uint64, sinks Sinks, now int64) {
	if i := t.findNote(id, Key{client, scoreItem}, kindScore); i != absent {
		r := t.partition(id).at(i)
		r.at, t.noteOf(r).recent = max(now, r.at+1), recent{}
		t.saveNote(id, i, sinks, wholeLog)
	}
}

// absorbScore keeps the later of two scores.
func (t *Table) absorbScore(id ID, in *incoming, trust Trust, sinks Sinks, now int64) bool {
	if resetAt, wasReset := t.resetAt(t.partition(id), in.key); wasReset && in.at <= resetAt || now >= in.note.keepUntil {
		return false
	}
	if ours := t.lookUp(id, in.key.Client, scoreItem, kindScore); ours != nil && trust == Merge && in.at <= ours.at {
		return false
	}
	i := t.openNote(id, in.key, kindScore, in.note.clientID, nil, now)
	if i == absent {
		return false
	}
	r := t.partition(id).at(i)
	n := t.noteOf(r)
	r.at, n.keepUntil, n.recent = in.at, in.note.keepUntil, in.note.recent
	n.setText(in.note.text)
	t.saveNote(id, i, sinks, wholeLog)
	return true
}

func (r *recent) add(s sample, elapsed int64) {
	if elapsed > 0 {
		weight := math.Exp(-float64(elapsed) / float64(s.horizon))
		*r = recent{r.requests * weight, r.denied * weight, r.cost * weight}
	}
	r.requests, r.cost = r.requests+1, r.cost+float64(s.cost)
	if s.denied {
		r.denied++
	}
}

func (r *recent) share() float64 {
	if r.requests == 0 {
		return 0
	}
	return r.denied / r.requests
}

func (r *recent) append(b []byte) []byte {
	return appendFloat(appendFloat(appendFloat(b, r.requests), r.denied), r.cost)
}

func (r *recent) read(from *wire.Reader) {
	*r = recent{readFloat(from), readFloat(from), readFloat(from)}
	from.Require(r.denied <= r.requests)
}

func appendFloat(b []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
}

// readFloat reads a number that is finite and not negative.
func readFloat(r *wire.Reader) float64 {
	f := math.Float64frombits(r.Uint64())
	r.Require(f >= 0 && f <= math.MaxFloat64)
	return f
}
