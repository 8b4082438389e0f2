package deploy_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	cloudbuild "google.golang.org/api/cloudbuild/v1"
	monitoring "google.golang.org/api/monitoring/v3"
	run "google.golang.org/api/run/v1"
	"sigs.k8s.io/yaml"

	"github.com/kindsync/kindsync/internal/config"
)

// rendered strictly decodes the last version of a file that a dry run printed.
func rendered[T any](t *testing.T, o outcome, name string) (decoded T) {
	t.Helper()
	versions := regexp.MustCompile(`(?s)cat >\S*/`+regexp.QuoteMeta(name)+` <<'END'\n(.*?)\nEND\n`).FindAllStringSubmatch(o.stdout, -1)
	if len(versions) == 0 {
		t.Fatalf("%s was not written", name)
	}
	if err := yaml.UnmarshalStrict([]byte(versions[len(versions)-1][1]), &decoded); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return decoded
}

// load starts the service's configuration as Cloud Run would, and returns the variables that it did not read.
func load(t *testing.T, service run.Service) (config.Config, map[string]string) {
	t.Helper()
	env, read := map[string]string{"K_SERVICE": service.Metadata.Name}, []string{"K_SERVICE"}
	for _, v := range service.Spec.Template.Spec.Containers[0].Env {
		env[v.Name] = v.Value
	}
	c, err := config.Load(func(name string) string { read = append(read, name); return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range read {
		delete(env, name)
	}
	return c, env
}

func TestServiceAgreesWithTheCode(t *testing.T) {
	service := rendered[run.Service](t, mustDeploy(t, "DRY_RUN=1"), "kindsync.yaml")
	spec := service.Spec.Template.Spec
	c, unread := load(t, service)

	if timeout := time.Duration(spec.TimeoutSeconds) * time.Second; timeout != config.RequestTimeout || config.TaskDeadline+config.ShutdownGrace >= timeout {
		t.Errorf("requests last %v, but the code expects %v and tasks last %v", timeout, config.RequestTimeout, config.TaskDeadline)
	}
	if port := spec.Containers[0].Ports[0].ContainerPort; int(port) != c.Port || spec.ServiceAccountName != c.ServiceAccount {
		t.Errorf("Cloud Run uses port %d and account %s; the service, %d and %s", port, spec.ServiceAccountName, c.Port, c.ServiceAccount)
	}
	if len(unread) != 1 {
		t.Errorf("only GOMEMLIMIT should be left unread: %v", unread)
	}

	memory, err := humanize.ParseBytes(spec.Containers[0].Resources.Limits["memory"])
	if err != nil {
		t.Fatal(err)
	}
	heapLimit, err := humanize.ParseBytes(unread["GOMEMLIMIT"])
	if err != nil {
		t.Fatal(err)
	}
	// An event holds two copies of a 1 MiB entity, raw and decoded. The collector lets the heap double.
	const requestBytes = 4 << 20
	needed := 2 * uint64(config.CopySlots*config.SlotBytes+spec.ContainerConcurrency*requestBytes)
	if spec.ContainerConcurrency <= config.CopySlots || needed > heapLimit || heapLimit > memory*9/10 {
		t.Errorf("%d requests need %d bytes, with a heap limit of %d in %d", spec.ContainerConcurrency, needed, heapLimit, memory)
	}
}

func TestOnlyTheAdminServiceIsBehindIAP(t *testing.T) {
	o := mustDeploy(t, "DRY_RUN=1", "LIVE=1", "OPERATORS=kim@example.com,domain:example.org", "ALLOWED_DESTINATIONS=*", "PARALLELISM=4",
		"APP_CALLERS=web@shop.iam.gserviceaccount.com", "TASKS_LOCATION=europe-west3")
	api, admin := rendered[run.Service](t, o, "kindsync.yaml"), rendered[run.Service](t, o, "kindsync-admin.yaml")
	apiConfig, _ := load(t, api)
	adminConfig, _ := load(t, admin)

	const iap = "run.googleapis.com/iap-enabled"
	equal(t, "IAP", []string{api.Metadata.Annotations[iap], apiConfig.IAPAudience, admin.Metadata.Annotations[iap], adminConfig.IAPAudience},
		"false", "", "true", "/projects/000000000000/locations/europe-west1/services/kindsync-admin")
	equal(t, "callers of the API", apiConfig.AllowedCallers, "kindsync-operator@shop.iam.gserviceaccount.com")
	equal(t, "who the admin page's commands call as", []string{adminConfig.OperatorServiceAccount}, apiConfig.AllowedCallers...)
	equal(t, "callers of the admin page", adminConfig.AllowedCallers, "kim@example.com", "domain:example.org")
	equal(t, "applications of the API", apiConfig.AppCallers, "web@shop.iam.gserviceaccount.com")
	equal(t, "applications of the admin page", append([]string(nil), adminConfig.AppCallers...))
	equal(t, "the queue's region", []string{apiConfig.TasksLocation, adminConfig.TasksLocation}, "europe-west3", "europe-west3")
	equal(t, "the address that Eventarc may use", apiConfig.ServiceURLAliases, "https://kindsync-hash.a.run.app")
	if adminConfig.ServiceURL != apiConfig.ServiceURL || adminConfig.Parallelism != 4 || !adminConfig.AllowsDestination("other", "raw") {
		t.Errorf("runs started on the admin page would differ: %+v", adminConfig)
	}

	build := rendered[cloudbuild.Build](t, o, "cloudbuild.yaml")
	equal(t, "images", []string{api.Spec.Template.Spec.Containers[0].Image, admin.Spec.Template.Spec.Containers[0].Image}, slices.Repeat(build.Images, 2)...)
}

func TestAlertMatchesFailedRunsAndRefusedSchedules(t *testing.T) {
	alert := rendered[monitoring.AlertPolicy](t, mustDeploy(t, "DRY_RUN=1", "SERVICE=mirror"), "alert.yaml")
	equal(t, "name and filter", []string{alert.DisplayName, alert.Conditions[0].ConditionMatchedLog.Filter}, "mirror: a run failed",
		`(resource.type="cloud_run_revision" resource.labels.service_name=("mirror" OR "mirror-admin") jsonPayload.message="run failed") `+
			`OR (resource.type="cloud_scheduler_job" resource.labels.job_id:("mirror-sync-" OR "mirror-sweep") severity>=ERROR)`)
}

func TestEverySettingIsDocumented(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var names []string
	_, _ = config.Load(func(name string) string { names = append(names, name); return "" }) // only the names matter
	for _, m := range regexp.MustCompile(`\$\{([A-Z_]+):=`).FindAllStringSubmatch(read("settings.sh"), -1) {
		names = append(names, m[1])
	}
	page := read("../docs/deploying.md")
	for _, name := range names {
		if name != "K_SERVICE" && !strings.Contains(page, "`"+name+"`") {
			t.Errorf("docs/deploying.md does not describe %s", name)
		}
	}
}
