package config

import (
	"regexp"
	"slices"
	"strings"
)

const topicIDSyntax = `[A-Za-z][\w.~+%-]{2,254}`

var (
	topicPattern = regexp.MustCompile(`^(?:projects/(` + projectSyntax + `)/topics/)?(` + topicIDSyntax + `)$`)
	topicForm    = newForm(`projects/`+projectSyntax+`/topics/`+topicIDSyntax, "projects/PROJECT/topics/ID")
)

// A Topic is a Pub/Sub topic.
type Topic struct{ Project, ID string }

func (t Topic) String() string { return "projects/" + t.Project + "/topics/" + t.ID }

// ParseTopic reads a topic's full name, or the bare ID of a topic in project. It applies Pub/Sub's rules for names.
func ParseTopic(text, project string) (_ Topic, ok bool) {
	m := topicPattern.FindStringSubmatch(text)
	if m == nil || strings.HasPrefix(m[2], "goog") {
		return Topic{}, false
	}
	if m[1] != "" {
		project = m[1]
	}
	return Topic{Project: project, ID: m[2]}, true
}

// AllowsTopic reports whether runs may be published to the topic. That is restricted because a run names properties and
// keys. Any topic in a project that is wholly an allowed destination is fine, since that project could be sent the rows.
func (c Config) AllowsTopic(t Topic) bool {
	return t.Project == c.Project || slices.Contains(c.AllowedTopics, t.String()) || c.AllowsDestination(t.Project, "")
}

// UsesStandIns reports whether any backend is an emulator.
func (c Config) UsesStandIns() bool {
	return c.DatastoreEmulator+c.BigQueryEmulator+c.BigQueryStorageEmulator+c.TasksEmulator+c.PubSubEmulator != ""
}
