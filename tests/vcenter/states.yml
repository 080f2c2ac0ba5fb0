- hosts: single
  gather_facts: false
  collections: [vmware.vmware_rest]
  ignore_errors: true
  environment:
    VMWARE_HOST: "{{ inventory_hostname }}:8443"
    VMWARE_USER: "{{ vc_user }}"
    VMWARE_PASSWORD: "{{ vc_pass }}"
    VMWARE_VALIDATE_CERTS: "true"
    VMWARE_SESSION_TIMEOUT: "60"
  vars:
    proxy: {enabled: true, server: "http://proxy.example.test", port: 3128}
  tasks:
    - {name: keep dhcp, appliance_networking_dns_servers: {mode: dhcp, servers: []}}
    - {name: set dns, appliance_networking_dns_servers: {mode: is_static, servers: [192.0.2.53]}}
    - {name: add dns, appliance_networking_dns_servers: {state: add, server: 192.0.2.54}}
    - {name: add dns again, appliance_networking_dns_servers: {state: add, server: 192.0.2.54}}
    - {name: test dns, appliance_networking_dns_servers: {state: test, servers: [192.0.2.9]}, register: dns}
    - {name: test ntp, appliance_ntp: {state: test, servers: [a.example.test]}, register: ntp}
    - name: test proxy
      appliance_networking_proxy: {state: test, protocol: http, host: b.example.test, config: "{{ proxy }}"}
      register: tried
    - {name: show tests, debug: {msg: "{{ [dns.value, ntp.value, tried.value] }}"}}

    - {name: keep zone, appliance_system_time_timezone: {name: Etc/UTC, state: set}, register: kept}
    - {name: bad zone, appliance_system_time_timezone: {name: Moon/Base}, register: bad}
    - {name: show values, debug: {msg: "{{ [kept.value, bad.value.error_type] }}"}}
    - {name: no time source, appliance_timesync: {mode: DISABLED, state: set}}
    - {name: noproxy, appliance_networking_noproxy: {servers: [b.test, "a.test:80"], state: set}}
    - {name: wrong password, appliance_ntp_info: {vcenter_password: wrong-word}}

    - {name: set ftp proxy, appliance_networking_proxy: {protocol: ftp, enabled: false, server: "ftp://p.test", port: -1}}
    - {name: remove proxy, appliance_networking_proxy: {protocol: ftp, state: absent}}
    - {name: remove proxy again, appliance_networking_proxy: {protocol: ftp, state: absent}}
    - {name: remove unknown proxy, appliance_networking_proxy: {protocol: gopher, state: absent}}
    - {name: incomplete proxy, appliance_networking_proxy: {protocol: https, enabled: true}}
    - name: proxy with a login
      appliance_networking_proxy:
        {protocol: https, enabled: true, server: "http://p.test", port: 8080, username: squid-user, password: first-word}
    - name: new proxy password
      appliance_networking_proxy:
        {protocol: https, enabled: true, server: "http://p.test", port: 8080, username: squid-user, password: second-word}

    - {name: start sshd, appliance_services: {service: sshd, state: start}}
    - {name: start sshd again, appliance_services: {service: sshd, state: start}}
    - {name: stop ntpd, appliance_services: {service: ntpd, state: stop}}
    - {name: unknown service, appliance_services: {service: nothing, state: restart}}

    - {name: read dns, appliance_networking_dns_servers_info: , register: dns}
    - {name: read zone, appliance_system_time_timezone_info: , register: zone}
    - {name: read ntp, appliance_ntp_info: , register: ntp}
    - {name: read time source, appliance_timesync_info: , register: source}
    - {name: read noproxy, appliance_networking_noproxy_info: , register: direct}
    - {name: read proxy, appliance_networking_proxy_info: {protocol: ftp}, register: one}
    - {name: read proxies, appliance_networking_proxy_info: , register: every}
    - name: show settings
      debug: {msg: "{{ [dns, zone, ntp, source, direct, one] | map(attribute='value') + [one.id, every.value | sort, every.value.https.port] }}"}
