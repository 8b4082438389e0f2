package bigquery

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	bq "google.golang.org/api/bigquery/v2"
)

const defaultLocation = "US"

var datasetName = regexp.MustCompile(`^\w+$`)

func (s *Server) insertDataset(r request) (any, error) {
	meta := new(bq.Dataset)
	if err := decode(r.body, meta); err != nil {
		return nil, err
	}
	if meta.DatasetReference == nil {
		return nil, errInvalid("Required parameter is missing: datasetReference")
	}
	id := datasetID{r.PathValue("project"), meta.DatasetReference.DatasetId}
	if !datasetName.MatchString(id.dataset) || len(id.dataset) > maxNameBytes {
		return nil, errInvalid("Invalid dataset ID %q. Dataset IDs must be alphanumeric (plus underscores) and must be at most 1024 characters long.", id.dataset)
	}
	if len(meta.Access) == 0 {
		meta.Access = []*bq.DatasetAccess{
			{Role: "WRITER", SpecialGroup: "projectWriters"},
			{Role: "OWNER", SpecialGroup: "projectOwners"},
			{Role: "READER", SpecialGroup: "projectReaders"},
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.findDataset(id); err == nil {
		return nil, errDuplicate("Dataset", id)
	}
	d := newDataset(id, meta.Location)
	if err := s.reviseDataset(d, meta); err != nil {
		return nil, err
	}
	s.datasets[id] = d
	return d.meta, nil
}

func newDataset(id datasetID, location string) *dataset {
	return &dataset{tables: map[string]*table{}, meta: &bq.Dataset{
		Id: id.String(), Location: cmp.Or(location, defaultLocation), CreationTime: time.Now().UnixMilli(),
		DatasetReference: &bq.DatasetReference{ProjectId: id.project, DatasetId: id.dataset},
	}}
}

func (s *Server) reviseDataset(d *dataset, meta *bq.Dataset) error {
	if meta.Location != "" && !strings.EqualFold(meta.Location, d.meta.Location) {
		return errInvalid("The location of a dataset cannot be changed")
	}
	for other := range s.datasets {
		if meta.IsCaseInsensitive && other != d.id() && other.sameButForCase(d.id()) {
			return errDuplicate("Dataset", other)
		}
	}
	if meta.IsCaseInsensitive && d.hasNamesDifferingOnlyInCase() {
		return errInvalid("Dataset %s has tables whose names differ only in case", d.id())
	}
	if err := cmp.Or(checkLabels(meta.Labels), s.checkAuthorizedViews(d, meta.Access)); err != nil {
		return err
	}
	meta.Id, meta.DatasetReference = d.meta.Id, d.meta.DatasetReference
	meta.Location, meta.CreationTime = d.meta.Location, d.meta.CreationTime
	meta.Kind, meta.Etag, meta.LastModifiedTime = "bigquery#dataset", s.unique("etag"), time.Now().UnixMilli()
	d.meta = meta
	return nil
}

// withDataset runs f on the request's dataset, under s.mu.
func (s *Server) withDataset(r request, f func(*dataset) (any, error)) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, err := s.findDataset(r.datasetID())
	if err != nil {
		return nil, err
	}
	return f(d)
}

func (s *Server) getDataset(r request) (any, error) {
	return s.withDataset(r, func(d *dataset) (any, error) { return d.meta, nil })
}

func (s *Server) updateDataset(r request) (any, error) {
	return s.withDataset(r, func(d *dataset) (any, error) {
		meta, err := revised(r, d.meta)
		if err := cmp.Or(checkETag(r.Header.Get("If-Match"), d.meta.Etag), err); err != nil {
			return nil, err
		}
		return meta, s.reviseDataset(d, meta)
	})
}

func (s *Server) deleteDataset(r request) (any, error) {
	contents, err := r.flag("deleteContents")
	if err != nil {
		return nil, err
	}
	return s.withDataset(r, func(d *dataset) (any, error) {
		if len(d.tables) > 0 && !contents {
			return nil, apiError(http.StatusBadRequest, "resourceInUse", "Dataset %s is still in use", r.datasetID())
		}
		for _, t := range d.tables {
			s.discard(t)
		}
		delete(s.datasets, d.id())
		return nil, nil
	})
}

func (s *Server) listDatasets(r request) (any, error) {
	all, err := r.flag("all")
	if err != nil {
		return nil, err
	}
	if r.param("filter") != "" {
		return nil, errUnimplemented("filters on datasets.list")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	visible := map[string]*bq.Dataset{}
	for id, d := range s.datasets {
		if id.project == r.PathValue("project") && (id.dataset[0] != '_' || all) {
			visible[id.dataset] = d.meta
		}
	}
	names, token, err := pageOf(r, slices.Sorted(maps.Keys(visible)))
	list := &bq.DatasetList{Kind: "bigquery#datasetList", NextPageToken: token}
	for _, name := range names {
		m := visible[name]
		list.Datasets = append(list.Datasets, &bq.DatasetListDatasets{
			Kind: m.Kind, Id: m.Id, DatasetReference: m.DatasetReference, FriendlyName: m.FriendlyName, Labels: m.Labels, Location: m.Location,
		})
	}
	return list, err
}
