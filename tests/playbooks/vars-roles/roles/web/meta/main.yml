dependencies: [base, {role: twice, p: dependency}, {role: shelved, vars: {k: dependency}}]
