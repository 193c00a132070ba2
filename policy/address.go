package policy

import (
	"net/netip"
	"strings"
)

// parseAddress reads a client id as an IP address, without its zone, and IPv4
// as IPv4 however it is written. It accepts what netip.ParseAddr does, which
// cannot be used here because it allocates for each id that is not an address.
func parseAddress(text string) (netip.Addr, bool) {
	if ip, ok := parseIPv4(text); ok {
		return netip.AddrFrom4(ip), true
	}
	if strings.IndexByte(text, ':') < 0 {
		return netip.Addr{}, false
	}
	text, zone, hasZone := strings.Cut(text, "%")
	ip, ok := parseIPv6(text)
	if !ok || hasZone && zone == "" {
		return netip.Addr{}, false
	}
	return netip.AddrFrom16(ip).Unmap(), true
}

func parseIPv4(text string) (ip [4]byte, ok bool) {
	field, digits, value := 0, 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '.' && digits > 0 && field < 3:
			field, digits, value = field+1, 0, 0
		case '0' <= c && c <= '9' && (digits == 0 || value > 0): // no leading zeros
			digits, value = digits+1, value*10+int(c-'0')
			if value > 255 {
				return ip, false
			}
			ip[field] = byte(value)
		default:
			return ip, false
		}
	}
	return ip, field == 3 && digits > 0
}

func parseIPv6(text string) (ip [16]byte, ok bool) {
	before, after, hasGap := strings.Cut(text, "::")
	if !hasGap {
		n, ok := parseGroups(text, &ip)
		return ip, ok && n == len(ip)
	}
	var tail [16]byte
	headBytes, headOK := parseGroups(before, &ip)
	tailBytes, tailOK := parseGroups(after, &tail)
	copy(ip[len(ip)-tailBytes:], tail[:tailBytes])
	return ip, headOK && tailOK && headBytes+tailBytes < len(ip) && !strings.Contains(before, ".")
}

// parseGroups reads hexadecimal groups between colons, of which the last may be
// an IPv4 address, and returns how many bytes they filled.
func parseGroups(text string, into *[16]byte) (n int, ok bool) {
	for more := text != ""; more; n += 2 {
		var group string
		group, text, more = strings.Cut(text, ":")
		if !more && n+4 <= len(into) {
			if ip, ok := parseIPv4(group); ok {
				return n + copy(into[n:], ip[:]), true
			}
		}
		value, ok := parseGroup(group)
		if !ok || n == len(into) {
			return 0, false
		}
		into[n], into[n+1] = byte(value>>8), byte(value)
	}
	return n, true
}

func parseGroup(text string) (value uint16, ok bool) {
	if text == "" || len(text) > 4 {
		return 0, false
	}
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			value = value<<4 | uint16(c-'0')
		case 'a' <= c && c <= 'f':
			value = value<<4 | uint16(c-'a'+10)
		case 'A' <= c && c <= 'F':
			value = value<<4 | uint16(c-'A'+10)
		default:
			return 0, false
		}
	}
	return value, true
}
