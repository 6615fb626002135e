const { configs } = require('@eslint/js');

module.exports = [{
  files: ['**/*.js', '**/*.mjs'],
  rules: {
    ...configs.recommended.rules,
    'no-undef': 'off', // TypeScript's checker knows the globals, and does this.
    'eqeqeq': 'error',
    'max-len': ['error', 100],
    'max-lines': ['error', 450],
    'no-eval': 'error',
    'no-shadow': 'error',
    'no-var': 'error',
    'prefer-const': 'error',
    'no-restricted-properties': ['error',
      ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) =>
        ({ property, message: 'Names must stay text.' }))],
  },
}];
