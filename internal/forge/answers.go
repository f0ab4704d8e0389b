package forge

import "sync"

// maxRemembered bounds the bytes of one Forge's answers.
const maxRemembered = 16 << 20

// answers remembers what came with an ETag, by URL. Nothing in it is used until
// the forge has said that it still holds.
type answers struct {
	mu    sync.Mutex
	byURL map[string]answer
	size  int
}

func (a *answers) find(url string) (answer, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	found, ok := a.byURL[url]
	return found, ok
}

func (a *answers) keep(url string, got answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byURL == nil {
		a.byURL = map[string]answer{}
	}
	a.forget(url)
	a.byURL[url] = got
	a.size += got.weight()
	// A map's order is random, which is a fair enough choice of what to lose.
	for other := range a.byURL {
		if a.size <= maxRemembered {
			break
		}
		a.forget(other)
	}
}

func (a *answers) forget(url string) {
	if old, ok := a.byURL[url]; ok {
		a.size -= old.weight()
		delete(a.byURL, url)
	}
}

func (a answer) weight() int {
	const headers = 2 << 10
	return len(a.body) + headers
}
