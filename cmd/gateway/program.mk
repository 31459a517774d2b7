# The gateway's own libraries, and those of its files that the unit tests link.
LIBRARIES_gateway = $(shell $(PKG_CONFIG) --libs libevent_core libcares openssl) -lhttp_parser
UNIT_SUBJECTS += $(addprefix cmd/gateway/,dns_message.c http_request.c http_response.c http_syntax.c \
	inspection.c names.c request_line.c rules.c sniff.c special.c tls_hello.c)
UNIT_LIBRARIES += $(LIBRARIES_gateway)
