# SPDX-License-Identifier: GPL-2.0

PREFIX ?= /usr/local
O ?= .

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE

$(O)/affinectl: $(wildcard *.c *.h)
	$(LINK.c) $(filter %.c,$^) -o $@

install: $(O)/affinectl
	install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/affinectl
	install -D -m 644 affinectl.1 $(DESTDIR)$(PREFIX)/share/man/man1/affinectl.1
	install -D -m 644 affinectl.bash \
		$(DESTDIR)$(PREFIX)/share/bash-completion/completions/affinectl
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/affinectl/systemd systemd/*.conf

clean:
	$(RM) $(O)/affinectl

.PHONY: install clean
