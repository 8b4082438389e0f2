package admin

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/httpapi/auth"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
)

const continued = " \\\n  "

// curlCommand returns a shell command that sends the request. Each value is percent-encoded and then quoted.
func curlCommand(c config.Config, request plan.Request) string {
	route, values := syncparams.Format(request)
	lines := []string{"curl " + shellescape.Quote(c.ServiceURL+route.Path)}
	if !c.NoAuth {
		lines = append(lines, `-H "Authorization: Bearer $(`+auth.TokenCommand(c.OperatorServiceAccount, c.ServiceURL)+`)"`)
	}
	for _, name := range route.Names {
		for _, value := range values[name] {
			lines = append(lines, "-d "+shellescape.Quote(syncparams.Query(url.Values{name: {value}})))
		}
	}
	return strings.Join(lines, continued)
}

var notInJobNames = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// schedulerCommand returns the command that creates a Cloud Scheduler job which sends the request every night.
func schedulerCommand(c config.Config, request plan.Request) string {
	// A reset repeated every night would undo whatever is set later.
	request = request.Again()
	route, values := syncparams.Format(request)
	// The alert of a default deployment watches the jobs whose names start this way.
	job := notInJobNames.ReplaceAllString(fmt.Sprintf("kindsync sync %.60s %.6s", request.Kind, request.ID()), "-")
	lines := []string{"gcloud scheduler jobs create http " + job}
	for _, flag := range [][2]string{
		{"project", c.Project},
		{"location", c.TasksLocation},
		{"schedule", "0 3 * * *"},
		{"http-method", "post"},
		{"uri", c.ServiceURL + route.Path + "?" + syncparams.Query(values)},
		{"oidc-service-account-email", cmp.Or(c.SchedulerServiceAccount, "SCHEDULER_SERVICE_ACCOUNT")},
		{"oidc-token-audience", c.ServiceURL},
	} {
		lines = append(lines, "--"+flag[0]+"="+shellescape.Quote(flag[1]))
	}
	return strings.Join(lines, continued)
}
