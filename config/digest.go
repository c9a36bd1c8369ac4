package config

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// digest is the hash of a list of texts. It is long enough that a team cannot forge a collision.
type digest [16]byte

func digestOf(texts ...string) digest {
	joined := make([]byte, 0, 512)
	for _, text := range texts {
		joined = append(binary.AppendUvarint(joined, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(joined)
	return digest(sum[:])
}

func (d digest) String() string { return hex.EncodeToString(d[:]) }
