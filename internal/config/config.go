// Package config reads the service's settings from the environment.
package config

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// Limits that service.yaml has to agree with.
const (
	// RequestTimeout is how long Cloud Run lets a request last.
	RequestTimeout = 600 * time.Second
	// TaskDeadline is how long Cloud Tasks waits for a task's reply.
	TaskDeadline = 540 * time.Second
	// ShutdownGrace is how long work may go on after SIGTERM. Cloud Run kills at 10 s.
	ShutdownGrace = 9 * time.Second
	// CopySlots is how many copy tasks may work at once in one instance.
	CopySlots = 10
	// SlotBytes is how much memory each copy task may use. The size of a page of entities is derived from it.
	SlotBytes = 32 << 20
	// MaxParallelism bounds PARALLELISM.
	MaxParallelism = 1000
)

// Config holds one field for each variable. docs/deploying.md describes them.
type Config struct {
	Port       int
	ServiceURL string // scheme and host, with no trailing slash
	Project    string

	StateDatabase  string // "" is the default database
	KVDatabase     string
	SourceDatabase string // the one that the preflight check reads

	TasksLocation string
	TasksQueue    string

	NoAuth                  bool
	AllowedCallers          []string // in lower case: an email, or domain:example.com
	AppCallers              []string // emails that reach only /kv and /chats
	ServiceURLAliases       []string // other addresses of the service, accepted as audiences
	IAPAudience             string
	ServiceAccount          string // the service's own, named in remedies; may be empty
	OperatorServiceAccount  string // named in the admin page's commands; may be empty
	TasksServiceAccount     string
	SchedulerServiceAccount string
	EventarcServiceAccount  string

	AllowedDestinations []string // project, project:dataset or *
	AllowedTopics       []string // full names, in other projects
	BigQueryLocation    string

	HashKey Secret // the HMAC key of tables that hash values; may be unset

	BatchSize   int
	Parallelism int
	StallAfter  time.Duration

	MessagingTablePrefix string
	DynamoDBSourceTables []string

	// Each is host:port, or empty for the real service.
	DatastoreEmulator       string
	BigQueryEmulator        string
	BigQueryStorageEmulator string
	TasksEmulator           string
	PubSubEmulator          string // if only other emulators are set, Pub/Sub is not called at all
}

// ListenAddr is where to serve. Without sign-in, only this machine can connect.
func (c Config) ListenAddr() string {
	host := ""
	if c.NoAuth {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(c.Port))
}

// AllowsDestination reports whether runs may write to the dataset.
func (c Config) AllowsDestination(project, dataset string) bool {
	for _, allowed := range c.AllowedDestinations {
		if allowed == "*" {
			return true
		}
		if m := destinationPattern.FindStringSubmatch(allowed); m != nil && m[1] == project && (m[2] == "" || m[2] == dataset) {
			return true
		}
	}
	return false
}

// IsDestination reports whether project and dataset have the form of IDs.
func IsDestination(project, dataset string) bool {
	m := destinationPattern.FindStringSubmatch(project + ":" + dataset)
	return m != nil && m[1] == project
}

// IsQueueID reports whether id has the form of a Cloud Tasks queue's short name.
func IsQueueID(id string) bool { return queueForm.pattern.MatchString(id) }

// IsLoopback reports whether host, which has no port, can only mean this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
