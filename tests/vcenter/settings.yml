- hosts: vcenters
  gather_facts: false
  module_defaults:
    group/vmware.vmware_rest.vmware_rest:
      vcenter_hostname: "{{ inventory_hostname }}"
      vcenter_username: "{{ vc_user }}"
      vcenter_password: "{{ vc_pass }}"
      session_timeout: "{{ vc_timeout | default(60) }}"
  tasks:
    - delegate_to: localhost
      block:
        - vmware.vmware_rest.appliance_networking_dns_servers: {mode: is_static, servers: [192.0.2.53]}
          register: r
          until: r is not failed
          retries: 2
          delay: 1
        - vmware.vmware_rest.appliance_system_time_timezone: {name: Europe/Oslo}
        - vmware.vmware_rest.appliance_ntp: {servers: [ntp.example.test]}
          notify: bounce ntpd
        - vmware.vmware_rest.appliance_timesync: {mode: NTP}
        - vmware.vmware_rest.appliance_networking_proxy:
            {protocol: http, enabled: true, server: "{{ proxy_url }}", port: "{{ proxy_port }}"}
          when: proxy_url is defined
        - vmware.vmware_rest.appliance_networking_noproxy: {servers: [intra.example.test]}
          when: proxy_url is defined
  handlers:
    - name: bounce ntpd
      vmware.vmware_rest.appliance_services: {service: ntpd, state: restart}
      delegate_to: localhost
