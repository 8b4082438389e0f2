package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kindsync/kindsync/internal/duration"
)

// A project ID has no dot, but an old one may start with a domain, which has one. That tells example.com:shop, which is
// a project, from shop:sales, which is a project and a dataset.
const (
	projectSyntax = `(?:[a-z0-9-]+(?:\.[a-z0-9-]+)+:)?[a-z0-9-]+`
	emailSyntax   = `[^@\s:]+@[^@\s]+`
)

var destinationPattern = regexp.MustCompile(`^(` + projectSyntax + `)(?::(\w+))?$`)

// A form is what a value must look like, and how to say so.
type form struct {
	pattern *regexp.Regexp
	want    string
}

func newForm(syntax, want string) form {
	return form{regexp.MustCompile(`^(?:` + syntax + `)$`), want}
}

var (
	projectForm     = newForm(projectSyntax, "a project ID")
	databaseForm    = newForm(`\(default\)|[a-z][a-z0-9-]{0,62}`, "a database ID or (default)")
	locationForm    = newForm(`[A-Za-z0-9-]+`, "a location such as us-central1")
	queueForm       = newForm(`[A-Za-z0-9-]{1,100}`, "a queue ID of letters, digits and hyphens")
	emailForm       = newForm(emailSyntax, "a service account's email")
	callerForm      = newForm(emailSyntax+`|domain:[^@\s]+`, "an email or domain:example.com")
	audienceForm    = newForm(`/projects/\d+/\S+`, "/projects/NUMBER/locations/REGION/services/NAME")
	aliasForm       = newForm(`https://[\w.-]+`, "https://HOST")
	authForm        = newForm(`none`, "none, or nothing to require sign-in")
	destinationForm = newForm(`\*|`+destinationPattern.String(), "project, project:dataset or *")
	tableForm       = newForm(`[\w.-]+`, "letters, digits, dots, hyphens and underscores")
	addressForm     = newForm(`(?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d+`, "host:port")
)

// Load reads the settings. Its error lists everything that is missing or wrong.
func Load(getenv func(string) string) (Config, error) {
	env := &reader{getenv: getenv}
	c := Config{
		Port:       env.number("PORT", 8080, 0, math.MaxUint16),
		ServiceURL: env.serviceURL(),
		Project:    env.text("GOOGLE_CLOUD_PROJECT", projectForm),

		TasksLocation: env.text("TASKS_LOCATION", locationForm),
		TasksQueue:    cmp.Or(env.text("TASKS_QUEUE", queueForm), "kindsync"),

		NoAuth:                  env.text("AUTH", authForm) == "none",
		AllowedCallers:          env.list("ALLOWED_CALLERS", callerForm),
		AppCallers:              env.list("APP_CALLERS", emailForm),
		ServiceURLAliases:       env.list("SERVICE_URL_ALIASES", aliasForm),
		IAPAudience:             env.text("IAP_AUDIENCE", audienceForm),
		ServiceAccount:          env.text("SERVICE_ACCOUNT", emailForm),
		OperatorServiceAccount:  env.text("OPERATOR_SERVICE_ACCOUNT", emailForm),
		TasksServiceAccount:     env.text("TASKS_SERVICE_ACCOUNT", emailForm),
		SchedulerServiceAccount: env.text("SCHEDULER_SERVICE_ACCOUNT", emailForm),
		EventarcServiceAccount:  env.text("EVENTARC_SERVICE_ACCOUNT", emailForm),

		AllowedDestinations: env.list("ALLOWED_DESTINATIONS", destinationForm),
		AllowedTopics:       env.list("ALLOWED_TOPICS", topicForm),
		BigQueryLocation:    env.text("BIGQUERY_LOCATION", locationForm),

		// It is trimmed like the rest, because a secret often ends in a line break that nobody meant.
		HashKey: NewSecret(env.get("HASH_KEY")),

		BatchSize:   env.number("BATCH_SIZE", 50_000, 1, math.MaxInt32),
		Parallelism: env.number("PARALLELISM", 16, 1, MaxParallelism),
		StallAfter:  env.duration("STALL_AFTER", 10*time.Minute),

		MessagingTablePrefix: env.text("MESSAGING_TABLE_PREFIX", tableForm),
		DynamoDBSourceTables: env.list("DYNAMODB_SOURCE_TABLES", tableForm),

		DatastoreEmulator:       env.text("DATASTORE_EMULATOR_HOST", addressForm),
		BigQueryEmulator:        env.text("BIGQUERY_EMULATOR_HOST", addressForm),
		BigQueryStorageEmulator: env.text("BIGQUERY_STORAGE_EMULATOR_HOST", addressForm),
		TasksEmulator:           env.text("CLOUD_TASKS_EMULATOR_HOST", addressForm),
		PubSubEmulator:          env.text("PUBSUB_EMULATOR_HOST", addressForm),
	}
	state := env.text("STATE_DATABASE", databaseForm)
	c.StateDatabase = requestDatabase(state)
	c.SourceDatabase = requestDatabase(env.text("SOURCE_DATABASE", databaseForm))
	c.KVDatabase = requestDatabase(cmp.Or(env.text("KV_DATABASE", databaseForm), state))
	for i, caller := range c.AllowedCallers {
		c.AllowedCallers[i] = strings.ToLower(caller)
	}
	// An account in APP_CALLERS may reach only /kv and /chats, so it must have no other role.
	others := append([]string{c.TasksServiceAccount, c.SchedulerServiceAccount, c.EventarcServiceAccount}, c.AllowedCallers...)
	for _, caller := range c.AppCallers {
		if slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(other, caller) }) {
			env.reject("APP_CALLERS", caller, "an account that is not in ALLOWED_CALLERS, and that tasks, schedules and events do not call as")
		}
	}
	if len(c.AllowedDestinations) == 0 {
		c.AllowedDestinations = []string{c.Project}
	}

	env.require("SERVICE_URL", "the address at which Cloud Tasks reaches this service")
	env.require("GOOGLE_CLOUD_PROJECT", "the project whose Datastore is the source")
	env.require("TASKS_LOCATION", "the region of the Cloud Tasks queue")
	if !c.NoAuth {
		env.require("TASKS_SERVICE_ACCOUNT", "the account that tasks sign in as")
		env.require("ALLOWED_CALLERS", "who may call the service")
	} else if env.get("K_SERVICE") != "" {
		env.complain("AUTH=none is refused on Cloud Run")
	}

	if len(env.complaints) > 0 {
		return Config{}, errors.New("the configuration is incomplete or wrong:\n  " + strings.Join(env.complaints, "\n  "))
	}
	return c, nil
}

// requestDatabase spells the default database as Datastore's requests do.
func requestDatabase(id string) string {
	if id == "(default)" {
		return ""
	}
	return id
}

// A reader reads variables and gathers what is wrong with them.
type reader struct {
	getenv     func(string) string
	complaints []string
}

func (r *reader) get(name string) string { return strings.TrimSpace(r.getenv(name)) }

func (r *reader) complain(format string, args ...any) {
	r.complaints = append(r.complaints, fmt.Sprintf(format, args...))
}

func (r *reader) reject(name, value, want string) {
	r.complain("%s has %q: want %s", name, value, want)
}

func (r *reader) require(name, meaning string) {
	if len(splitList(r.get(name))) == 0 {
		r.complain("%s is not set: it is %s", name, meaning)
	}
}

func (r *reader) text(name string, f form) string {
	value := r.get(name)
	if value != "" && !f.pattern.MatchString(value) {
		r.reject(name, value, f.want)
	}
	return value
}

func (r *reader) list(name string, f form) []string {
	values := splitList(r.get(name))
	for _, value := range values {
		if !f.pattern.MatchString(value) {
			r.reject(name, value, f.want)
		}
	}
	return values
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
}

func (r *reader) number(name string, fallback, least, most int) int {
	value := cmp.Or(r.get(name), strconv.Itoa(fallback))
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		r.reject(name, value, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return n
}

func (r *reader) duration(name string, fallback time.Duration) time.Duration {
	value := cmp.Or(r.get(name), fallback.String())
	d, err := duration.Parse(value)
	if err != nil || d <= 0 {
		r.reject(name, value, "a positive duration such as 10m")
	}
	return d
}

func (r *reader) serviceURL() string {
	const name = "SERVICE_URL"
	value := strings.TrimSuffix(r.get(name), "/")
	u, err := url.Parse(value)
	switch {
	case value == "":
	case err != nil || u.Hostname() == "" || value != "https://"+u.Host && value != "http://"+u.Host:
		r.reject(name, value, "https://HOST, with no path")
	case IsLoopback(u.Hostname()):
	case r.get("AUTH") == "none":
		r.reject(name, value, "a loopback address, since AUTH=none")
	case u.Scheme != "https":
		r.reject(name, value, "https, since tasks carry tokens to it")
	}
	return value
}
