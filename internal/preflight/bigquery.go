package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/config"
)

const (
	destinationCheck = "destination"
	datasetCheck     = "dataset"
	stagingCheck     = "staging dataset"
	locationCheck    = "location"

	bigqueryAPI = "bigquery.googleapis.com"
)

// tablePermissions cover appending, MERGE, copy jobs, schema changes and looking for row access policies.
var tablePermissions = []string{
	"bigquery.tables.get", "bigquery.tables.getData", "bigquery.tables.update", "bigquery.tables.updateData",
	"bigquery.tables.delete", "bigquery.rowAccessPolicies.list",
}

// createJob checks that the service may run jobs. A dry run needs the same permission, and bills nothing.
func (c Checker) createJob(ctx context.Context) Check {
	query := c.BigQuery.Query("SELECT 1")
	query.DryRun = true
	_, err := query.Run(ctx)
	return judge("BigQuery jobs", err, remedies{
		api: bigqueryAPI, project: c.Config.Project,
		denied: c.grantOnProject(c.Config.Project, "roles/bigquery.jobUser", "None"),
	})
}

func (c Checker) useDestination(ctx context.Context, project, name string) []Check {
	allowed := c.allowDestination(project, name)
	if !allowed.OK {
		return []Check{allowed, Blocked(datasetCheck, allowed), Blocked(stagingCheck, allowed), Blocked(locationCheck, allowed)}
	}
	final, staging := c.findDataset(ctx, project, name), c.findDataset(ctx, project, name+bqname.StagingSuffix)
	location := cmp.Or(final.location, c.Config.BigQueryLocation)

	var useFinal, useStaging Check
	var group sync.WaitGroup
	group.Go(func() { useFinal = c.useDataset(ctx, datasetCheck, final, location) })
	group.Go(func() { useStaging = c.useDataset(ctx, stagingCheck, staging, location) })
	group.Wait()

	together := Passed(locationCheck)
	switch {
	case final.unreadable() || location == "":
		together = Blocked(locationCheck, useFinal)
		if isMissing(staging.err) {
			useStaging = Blocked(stagingCheck, useFinal)
		}
	case staging.unreadable():
		together = Blocked(locationCheck, useStaging)
	case staging.err == nil && !strings.EqualFold(staging.location, location):
		together = Failed(locationCheck, fmt.Sprintf("%s is in %s, but has to be in %s", staging.id(), staging.location, location),
			"Make sure that it holds nothing of yours, then run: "+command("bq", "rm", "-r", "-d", staging.id()))
	}
	return []Check{allowed, useFinal, useStaging, together}
}

func (c Checker) allowDestination(project, name string) Check {
	id := project + ":" + name
	switch {
	case !config.IsDestination(project, name):
		return Failed(destinationCheck, fmt.Sprintf("%.200q is not a project and a dataset", id),
			"Give project and dataset. A dataset's name has only letters, digits and underscores.")
	case !c.Config.AllowsDestination(project, name):
		return Failed(destinationCheck, id+" is not an allowed destination",
			"Deploy again with "+command("ALLOWED_DESTINATIONS="+strings.Join(append(slices.Clone(c.Config.AllowedDestinations), id), ",")))
	}
	return Passed(destinationCheck)
}

// A dataset is the result of looking a dataset up.
type dataset struct {
	*bigquery.Dataset
	location string
	err      error
}

func (d dataset) id() string { return d.ProjectID + ":" + d.DatasetID }

func (d dataset) unreadable() bool { return d.err != nil && !isMissing(d.err) }

func (c Checker) findDataset(ctx context.Context, project, name string) dataset {
	d := dataset{Dataset: c.BigQuery.DatasetInProject(project, name)}
	var found *bigquery.DatasetMetadata
	if found, d.err = d.Metadata(ctx); d.err == nil {
		d.location = found.Location
	}
	return d
}

// useDataset checks that the service can keep tables in d or, if d is missing, create it.
func (c Checker) useDataset(ctx context.Context, name string, d dataset, location string) Check {
	fixes := remedies{api: bigqueryAPI, project: c.Config.Project, denied: c.grantOnDataset(d)}
	switch {
	case d.unreadable():
		return judge(name, d.err, fixes)
	case d.err == nil:
		lacking, err := tryTable(ctx, d.Table(newProbeName()))
		if len(lacking) > 0 {
			return Failed(name, fmt.Sprintf("in %s, the service lacks %s", d.id(), strings.Join(lacking, ", ")), fixes.denied)
		}
		return judge(name, err, fixes)
	case location == "":
		return Failed(name, d.id()+" does not exist, and BIGQUERY_LOCATION does not say where to create it",
			command("bq", "mk", "--dataset", "--location=LOCATION", d.id())+" && "+fixes.denied)
	}
	// Create and delete a temporary dataset in place of d, so that a misspelt name leaves nothing behind.
	probe := c.BigQuery.DatasetInProject(d.ProjectID, newProbeName())
	err := probe.Create(ctx, &bigquery.DatasetMetadata{Location: location})
	if err == nil {
		err = remove(ctx, probe.Delete)
	}
	fixes.denied = c.grantOnProject(d.ProjectID, "roles/bigquery.user", "None")
	fixes.missing = "Name a project that exists."
	return judge(name, err, fixes)
}

// tryTable creates table, asks which of tablePermissions the service lacks on it, and deletes it.
func tryTable(ctx context.Context, table *bigquery.Table) (lacking []string, err error) {
	// The expiry removes the table if the service is not allowed to delete it.
	if err := table.Create(ctx, &bigquery.TableMetadata{ExpirationTime: time.Now().Add(time.Hour)}); err != nil {
		return nil, err
	}
	held, err := table.IAM().TestPermissions(ctx, tablePermissions)
	if err == nil {
		lacking = slices.DeleteFunc(slices.Clone(tablePermissions), func(p string) bool { return slices.Contains(held, p) })
	}
	return lacking, cmp.Or(err, remove(ctx, table.Delete))
}

// grantOnDataset returns the command that grants dataOwner, the smallest predefined role that may list row access policies.
func (c Checker) grantOnDataset(d dataset) string {
	return command("bq", "--project_id="+d.ProjectID, "query", "--nouse_legacy_sql",
		fmt.Sprintf("GRANT `roles/bigquery.dataOwner` ON SCHEMA `%s`.`%s` TO %q", d.ProjectID, d.DatasetID, c.member()))
}
