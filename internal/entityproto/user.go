package entityproto

import (
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
)

// userTextNames gives the property that each of a user's strings becomes.
// Datastore drops the nickname, but Decode promises to lose no value.
var userTextNames = [...]string{
	userEmail:             "email",
	userAuthDomain:        "auth_domain",
	userNickname:          "nickname",
	userID:                "user_id",
	userFederatedIdentity: "federated_identity",
	userFederatedProvider: "federated_provider",
}

// setUser converts a user to an embedded entity, since v1 has no type for one.
func setUser(value *datastorepb.Value, group []byte) faults {
	members := properties{userTextNames[userEmail]: userText(nil), userTextNames[userAuthDomain]: userText(nil)}
	c := cursor{rest: group, layout: &userLayout}
	for c.next() {
		switch {
		case c.number != userInternalID:
			members[userTextNames[c.number]] = userText(c.content)
		case c.scalar != 0: // The field is required, so writers put zero for none.
			members["internal_id"] = &datastorepb.Value{
				ValueType:          &datastorepb.Value_IntegerValue{IntegerValue: int64(c.scalar)},
				ExcludeFromIndexes: true,
			}
		}
	}
	value.ValueType = &datastorepb.Value_EntityValue{EntityValue: &datastorepb.Entity{Properties: members}}
	value.Meaning = meaningUser
	return c.found
}

func userText(content []byte) *datastorepb.Value {
	if !utf8.Valid(content) {
		return &datastorepb.Value{ValueType: &datastorepb.Value_BlobValue{BlobValue: content}, ExcludeFromIndexes: true}
	}
	return &datastorepb.Value{ValueType: &datastorepb.Value_StringValue{StringValue: string(content)}, ExcludeFromIndexes: true}
}
