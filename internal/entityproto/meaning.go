package entityproto

// The meanings that conversion acts on.
const (
	meaningCategory      = 1
	meaningAuthor        = 6
	meaningDate          = 7
	meaningEmail         = 8
	meaningPoint         = 9
	meaningChatAddress   = 10
	meaningPhoneNumber   = 11
	meaningPostalAddress = 12
	meaningRating        = 13
	meaningBlob          = 14
	meaningText          = 15
	meaningByteString    = 16
	meaningBlobKey       = 17
	meaningIndexValue    = 18
	meaningEntity        = 19
	meaningUser          = 20
	meaningZlib          = 22
	meaningUnmarkedPoint = 23
	meaningEmptyList     = 24
)

// describesText reports whether a meaning says what sort of text a string is.
func describesText(meaning int32) bool {
	switch meaning {
	case meaningEmail, meaningChatAddress, meaningPhoneNumber, meaningPostalAddress, meaningText, meaningBlobKey:
		return true
	}
	return meaningCategory <= meaning && meaning <= meaningAuthor // These are the parts of an Atom feed.
}
