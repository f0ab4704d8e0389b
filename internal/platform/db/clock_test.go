package db

import (
	"testing"
	"time"
)

func TestClockFollowsTheDatabaseAndNeverGoesBack(t *testing.T) {
	var c clock
	now := At(time.Now())
	c.set(now.Add(time.Second), now, now.Add(2*time.Second))
	if got := c.offset.Load(); got != 0 {
		t.Errorf("a slow answer moved a clock that may be right by %d", got)
	}
	c.set(now.Add(time.Hour), now, now)
	ahead := c.now()
	if ahead < now.Add(time.Hour) {
		t.Errorf("the time is %v, and the database's an hour after %v", ahead.Time(), now.Time())
	}
	c.set(now, now, now)
	if got := c.now(); c.offset.Load() != 0 || got <= ahead {
		t.Errorf("after the database's clock was set back, the offset is %d and %d follows %d", c.offset.Load(), got, ahead)
	}
}

func TestClockIgnoresAStepOfTheHosts(t *testing.T) {
	var c clock
	c.steady()
	c.epoch = c.epoch.Add(-time.Hour) // the host was slow at the start, and has been put right since
	c.set(At(time.Now()), c.host(), c.host())
	if wrong := time.Until(c.now().Time()).Abs(); wrong > time.Minute {
		t.Errorf("the clock is wrong by %s", wrong)
	}
}
