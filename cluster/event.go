package cluster

import (
	"encoding/json"
	"time"

	"github.com/weir-limiter/weir/policy/store"
)

// EventType says what happened.
type EventType string

// The types that a filter can select.
const (
	// EventLimitExceeded comes at most once a second for a client and policy from each node.
	EventLimitExceeded  EventType = "limit_exceeded"
	EventRequestAllowed EventType = "request_allowed"
	// EventPolicyUpdated is any change of policies, assignments or tiers.
	EventPolicyUpdated    EventType = "policy_updated"
	EventAlgorithmChanged EventType = "algorithm_changed"
	EventCountersExpired  EventType = "counters_expired"
	EventAnomalyDetected  EventType = "anomaly_detected"
	EventClientBlocked    EventType = "client_blocked"
	EventClientUnblocked  EventType = "client_unblocked"
	EventClientReset      EventType = "client_reset"
	EventNodeJoined       EventType = "node_joined"
	EventNodeLeft         EventType = "node_left"
)

// The types that every reader gets.
const (
	// EventSubscribed comes first. What happens after it is reported.
	EventSubscribed EventType = "subscribed"
	// EventMissed counts the events that a slow reader lost. Without a count, it
	// says that the audit log may no longer reach back to the cursor.
	EventMissed EventType = "missed"
)

// EventTypes lists those that a filter can select.
func EventTypes() []EventType {
	return []EventType{
		EventLimitExceeded, EventRequestAllowed, EventPolicyUpdated, EventAlgorithmChanged, EventCountersExpired,
		EventAnomalyDetected, EventClientBlocked, EventClientUnblocked, EventClientReset, EventNodeJoined, EventNodeLeft,
	}
}

// Event is one thing that happened in a cluster. It has the fields that its type needs.
type Event struct {
	Type EventType `json:"type"`
	Time time.Time `json:"time"`
	// Node is where it happened, or the one that joined or left.
	Node      string `json:"node,omitempty"`
	ClientID  string `json:"client_id,omitempty"`
	Policy    string `json:"policy,omitempty"`
	Resource  string `json:"resource,omitempty"`
	Dimension string `json:"dimension,omitempty"`
	Reason    Reason `json:"reason,omitempty"`
	// Shadow says that the limit exceeded only counts.
	Shadow bool `json:"shadow,omitempty"`
	// Count is the denials since the last such event, the counters expired, or the events missed.
	Count int64 `json:"count,omitempty"`
	// Draw is the random number by which an allowed request was sampled. A reader gets those below its rate.
	Draw    float64  `json:"draw,omitempty"`
	Anomaly *Anomaly `json:"anomaly,omitempty"`
	Block   *Block   `json:"block,omitempty"`
	// Audit is the entry of the audit log that the event comes from.
	Audit *store.Entry `json:"audit,omitempty"`
	// Cursor resumes the audit log's events after this one.
	Cursor store.Cursor `json:"cursor,omitempty"`
}

func (n *Node) newEvent(kind EventType, at int64) *Event {
	return &Event{Type: kind, Time: wallTime(at, n.drift()), Node: n.self.Name}
}

// eventsOf returns the events that an entry of the audit log stands for.
func eventsOf(entry *store.Entry) []*Event {
	e := Event{Type: EventPolicyUpdated, Time: entry.Time, ClientID: entry.ClientID, Policy: entry.Policy, Audit: entry}
	switch entry.Action {
	case store.ResetClient:
		e.Type = EventClientReset
	case store.UnblockClient:
		e.Type = EventClientUnblocked
	case store.BlockClient:
		e.Type = EventClientBlocked
		_ = json.Unmarshal(entry.After, &e.Block) // Without it the event still names the client.
	}
	if !entry.AlgorithmChanged {
		return []*Event{&e}
	}
	second := e
	second.Type = EventAlgorithmChanged
	return []*Event{&e, &second}
}
