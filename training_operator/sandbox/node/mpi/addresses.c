/* Hides from Open MPI that a pod's address is on loopback. Loaded ahead of pod_network.c.
 *
 * Open MPI never connects two hosts over 127.0.0.0/8. So it is shown each pod's 127.A.B.C as
 * 240.A.B.C, from a reserved range, and that is changed back before it reaches the kernel.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <net/if.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define ALIAS_NET 240

/* The four bytes of an IPv4 address, even one inside an IPv6 address, or NULL. */
static uint8_t *bytes_of(const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in *v4 = (struct sockaddr_in *)address;
    struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)address;
    if (!address || size < sizeof *v4) return NULL;
    if (address->sa_family == AF_INET) return (uint8_t *)&v4->sin_addr;
    int is_v6 = address->sa_family == AF_INET6 && size >= sizeof *v6;
    return is_v6 && IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr) ? &v6->sin6_addr.s6_addr[12] : NULL;
}

/* Pods' addresses begin at 127.1.0.0. */
static void show_alias(struct sockaddr *address, socklen_t size) {
    uint8_t *ip = bytes_of(address, size);
    if (ip && ip[0] == IN_LOOPBACKNET && ip[1]) ip[0] = ALIAS_NET;
}

int connect(int socket, __CONST_SOCKADDR_ARG given, socklen_t size) {
    const uint8_t *ip = bytes_of(given.__sockaddr__, size);
    if (!ip || ip[0] != ALIAS_NET) return NEXT(connect)(socket, given, size);
    struct sockaddr_in6 real;
    size = size < sizeof real ? size : sizeof real;
    memcpy(&real, given.__sockaddr__, size);
    bytes_of((struct sockaddr *)&real, size)[0] = IN_LOOPBACKNET;
    return NEXT(connect)(socket, &real, size);
}

int accept(int socket, __SOCKADDR_ARG peer, socklen_t *size) {
    socklen_t room = size ? *size : 0;
    int result = NEXT(accept)(socket, peer, size);
    if (result >= 0) show_alias(peer.__sockaddr__, room);
    return result;
}

int getpeername(int socket, __SOCKADDR_ARG peer, socklen_t *size) {
    socklen_t room = size ? *size : 0;
    int result = NEXT(getpeername)(socket, peer, size);
    if (!result) show_alias(peer.__sockaddr__, room);
    return result;
}

/* A launcher that runs ranks finds itself in the host file by its address. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    int result = NEXT(getaddrinfo)(name, service, hints, found);
    const char *pod_ip = getenv("SANDBOX_POD_IP");
    in_addr_t own = pod_ip ? inet_addr(pod_ip) : 0;
    for (struct addrinfo *each = result ? NULL : *found; each; each = each->ai_next) {
        const uint8_t *ip = bytes_of(each->ai_addr, each->ai_addrlen);
        if (ip && !memcmp(ip, &own, sizeof own)) show_alias(each->ai_addr, each->ai_addrlen);
    }
    return result;
}

/* Open MPI asks this way for the address of each interface, and tells it to its peers. */
int ioctl(int file, unsigned long request, ...) {
    static __typeof__(&ioctl) next; /* Looked up once, as GPU drivers call it all the time. */
    if (!next) next = NEXT(ioctl);
    va_list arguments;
    va_start(arguments, request);
    struct ifreq *interface = va_arg(arguments, void *);
    va_end(arguments);
    int result = next(file, request, interface);
    if (result || (request != SIOCGIFADDR && request != SIOCGIFNETMASK)) return result;
    const char *pod_ip = getenv("SANDBOX_POD_IP");
    if (pod_ip && strcmp(interface->ifr_name, "lo")) {
        struct sockaddr_in *answer = (struct sockaddr_in *)&interface->ifr_addr;
        inet_aton(request == SIOCGIFADDR ? pod_ip : "255.0.0.0", &answer->sin_addr);
        show_alias(&interface->ifr_addr, sizeof *answer);
    }
    return result;
}
