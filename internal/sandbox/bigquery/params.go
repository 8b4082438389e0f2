package bigquery

import (
	"cmp"
	"fmt"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

func paramsOf(sent []*bq.QueryParameter) ([]dialect.Param, error) {
	params := make([]dialect.Param, len(sent))
	for i, p := range sent {
		if p == nil {
			return nil, errInvalid("A query parameter is null")
		}
		typ, err := paramType(p.ParameterType)
		if err != nil {
			return nil, err
		}
		params[i] = paramValue(typ, p.ParameterValue)
		params[i].Name = p.Name
	}
	return params, nil
}

func paramType(sent *bq.QueryParameterType) (*dialect.Type, error) {
	if sent == nil {
		return nil, errInvalid("A query parameter has no type")
	}
	if sent.Type == string(dialect.Array) {
		elem, err := paramType(sent.ArrayType)
		return dialect.ArrayOf(elem), err
	}
	kind, ok := kindOf(sent.Type)
	if !ok {
		return nil, errUnimplemented("query parameters of type " + sent.Type)
	}
	typ := &dialect.Type{Kind: kind}
	for _, field := range sent.StructTypes {
		if field == nil {
			return nil, errInvalid("A field of a query parameter's STRUCT type is null")
		}
		fieldType, err := paramType(field.Type)
		if err != nil {
			return nil, err
		}
		typ.Fields = append(typ.Fields, dialect.Field{Name: field.Name, Type: fieldType})
	}
	return typ, nil
}

func paramValue(typ *dialect.Type, sent *bq.QueryParameterValue) dialect.Param {
	sent = cmp.Or(sent, &bq.QueryParameterValue{})
	p := dialect.Param{Type: typ, Text: sent.Value}
	switch typ.Kind {
	case dialect.Array:
		for _, element := range sent.ArrayValues {
			p.Parts = append(p.Parts, paramValue(typ.Elem, element))
		}
	case dialect.Struct:
		p.Null = sent.StructValues == nil
		for _, f := range typ.Fields {
			p.Parts = append(p.Parts, paramValue(f.Type, new(sent.StructValues[f.Name])))
		}
	default:
		p.Null = sent.Value == "" && sent.ForceSendFields == nil
	}
	return p
}

// A sentValue is a parameter's value as sent. The generated type cannot tell "" from NULL.
type sentValue struct {
	Value        any // Python sends a FLOAT64 as a number
	ArrayValues  []sentValue
	StructValues map[string]sentValue
}

// markEmptyParams records in ForceSendFields which of a request's parameters are empty rather than NULL.
func markEmptyParams(body []byte, params []*bq.QueryParameter) {
	type query struct {
		QueryParameters []struct{ ParameterValue sentValue }
	}
	var request struct {
		query
		Configuration struct{ Query query }
	}
	_ = decodeExactly(body, &request) // it has been decoded once already
	for i, sent := range append(request.QueryParameters, request.Configuration.Query.QueryParameters...) {
		if i < len(params) && params[i] != nil {
			params[i].ParameterValue = sent.ParameterValue.marked()
		}
	}
}

func (v sentValue) marked() *bq.QueryParameterValue {
	out := &bq.QueryParameterValue{}
	if v.Value != nil {
		out.Value, out.ForceSendFields = fmt.Sprint(v.Value), []string{"Value"}
	}
	for _, element := range v.ArrayValues {
		out.ArrayValues = append(out.ArrayValues, element.marked())
	}
	if v.StructValues != nil {
		out.StructValues = map[string]bq.QueryParameterValue{}
	}
	for name, field := range v.StructValues {
		out.StructValues[name] = *field.marked()
	}
	return out
}
