# Two tasks fail, and each failure sends one mail to both addresses, with its reason and the end of its log.
# The addresses are read when the mail is sent, so editing the Variable is enough to change them.
#
#   TRADEWIND_SMTP_HOST=smtp.example.com tradewind run examples/failure-mail.yaml
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: email-target}
spec:
  key: email_target
  value: data@example.com, on-call@example.com
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: failure-mail}
spec:
  defaultArgs:
    email: ["{{ var.value.email_target }}"]
  tasks:
    - id: raises
      container:
        command: [python3, -c, "raise ValueError('no rows to load')"]
    - id: exits_1
      bash: echo "the upstream file is missing"; exit 1
    - id: exits_0
      bash: exit 0
